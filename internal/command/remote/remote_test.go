package remote_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/command/remote"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/vitals"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/podports"
)

// cluster is what a stand-in for the API server holds.
type cluster struct {
	pods []corev1.Pod
	// leases has the holder of each <namespace>/<name>.
	leases map[string]string
	// working and standby are the <pod>:<port> on which a provider answers, with that as its version.
	working, standby []string
	// only, if set, is the one namespace that may be listed.
	only string
}

func pod(namespacedName string, commandLines ...string) corev1.Pod {
	namespace, name, _ := strings.Cut(namespacedName, "/")
	p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	p.Status.Phase = corev1.PodRunning
	for _, line := range commandLines {
		p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Args: strings.Fields(line)})
	}
	return p
}

func edited(p corev1.Pod, edit func(*corev1.Pod)) corev1.Pod {
	edit(&p)
	return p
}

func (c cluster) serve(t *testing.T) (url string) {
	answer := func(w http.ResponseWriter, value any) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // The client notices a failure.
	}
	listeners := podports.Listeners{}
	for _, port := range slices.Concat(c.working, c.standby) {
		provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			standby := slices.Contains(c.standby, port)
			answer(w, status.Status{Provider: &vitals.Provider{Version: port, Standby: standby}})
		}))
		t.Cleanup(provider.Close)
		listeners[port] = provider.Listener.Addr().String()
	}
	listPods := func(w http.ResponseWriter, r *http.Request) {
		namespace := r.PathValue("namespace")
		if c.only != "" && namespace != c.only {
			http.Error(w, "", http.StatusForbidden)
			return
		}
		elsewhere := func(p corev1.Pod) bool { return namespace != "" && p.Namespace != namespace }
		answer(w, corev1.PodList{Items: slices.DeleteFunc(slices.Clone(c.pods), elsewhere)})
	}
	api := http.NewServeMux()
	api.HandleFunc("GET /api/v1/pods", listPods)
	api.HandleFunc("GET /api/v1/namespaces/{namespace}/pods", listPods)
	api.Handle("POST /api/v1/namespaces/{namespace}/pods/{pod}/portforward", listeners)
	for lease, holder := range c.leases {
		path := "GET /apis/coordination.k8s.io/v1/namespaces/" + strings.Replace(lease, "/", "/leases/", 1)
		api.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			answer(w, coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder}})
		})
	}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	return server.URL
}

// writeKubeconfig writes a file whose one context is its current one, and has the namespace own.
func writeKubeconfig(t *testing.T, path, context, url string) string {
	const format = "current-context: %[1]s\ncontexts: [{name: %[1]s, context: {cluster: %[1]s, namespace: own}}]\n" +
		"clusters: [{name: %[1]s, cluster: {server: %[2]q}}]\n"
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, format, context, url), 0o600))
	return path
}

func (c cluster) connect(t *testing.T, target remote.Target) *remote.Cluster {
	target.Kubeconfig = writeKubeconfig(t, t.TempDir()+"/config", "production", c.serve(t))
	connected, err := remote.Connect(target, func(string) string { return "" })
	require.NoError(t, err)
	return connected
}

const (
	compiledIn = "/cluster-autoscaler --cloud-provider=hetzner"
	stock      = "/cluster-autoscaler --cloud-provider=externalgrpc"
	sidecar    = "serve --insecure"
	stockLease = "kube-system/cluster-autoscaler"
)

func TestStatusFindsThePodThatLeads(t *testing.T) {
	pair := func(lines ...string) []corev1.Pod {
		return []corev1.Pod{pod("kube-system/a", lines...), pod("kube-system/b", lines...)}
	}
	one := func(p corev1.Pod) []corev1.Pod { return []corev1.Pod{p} }
	withAddress := func(address string) []corev1.Pod {
		return one(edited(pod("kube-system/a", compiledIn), func(p *corev1.Pod) {
			p.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "HCLOUD_STATUS_ADDRESS", Value: address}}
		}))
	}
	a, b, both, bLeads := []string{"a:8087"}, []string{"b:8087"}, []string{"a:8087", "b:8087"},
		map[string]string{stockLease: "b"}
	inTwoNamespaces := []corev1.Pod{pod("kube-system/a", compiledIn), pod("own/b", compiledIn)}

	for name, c := range map[string]struct {
		cluster
		remote.Target
		want string
	}{
		"compiled in": {cluster: cluster{pods: pair(compiledIn), leases: bLeads, working: b}, want: "^b:8087"},
		"a sidecar that has yet to notice that it has lost the lead": {
			cluster: cluster{pods: pair(stock, sidecar), leases: bLeads, working: both}, want: "^b:8087"},
		"a Lease of another name": {cluster: cluster{
			pods:   pair(stock+" --namespace x --leader_elect_resource_name=y", sidecar),
			leases: map[string]string{stockLease: "a", "x/y": "b"}, working: both}, want: "^b:8087"},
		"on the host's network": {cluster: cluster{
			pods: []corev1.Pod{pod("kube-system/a", compiledIn), edited(pod("kube-system/b", compiledIn),
				func(p *corev1.Pod) { p.Spec.HostNetwork, p.Spec.NodeName = true, "master" })},
			leases: map[string]string{stockLease: "master"}, working: both}, want: "^b:8087"},
		"no election, and the Lease of a Pod that is gone": {cluster: cluster{
			pods: pair(compiledIn), leases: map[string]string{stockLease: "gone"}, working: b}, want: "^b:8087"},
		"no election between two": {
			cluster: cluster{pods: pair(compiledIn), working: both}, want: "kube-system/a.*kube-system/b.*--pod"},
		"the provider in Pods of its own": {cluster: cluster{
			pods:   append(pair("serve --tls-client-ca=ca.crt"), pod("kube-system/c", stock)),
			leases: map[string]string{stockLease: "c"}, standby: a, working: b}, want: "^b:8087"},
		"all on standby": {cluster: cluster{pods: pair(stock, sidecar), standby: both}, want: "^a:8087"},
		"a Pod by its name": {
			cluster: cluster{pods: pair("sh -c run"), leases: bLeads, standby: a, working: b},
			Target:  remote.Target{Pod: "a"}, want: "^a:8087"},

		"the context's namespace first": {cluster: cluster{pods: inTwoNamespaces, working: both}, want: "^b:8087"},
		"a given namespace": {
			cluster: cluster{pods: inTwoNamespaces, working: both},
			Target:  remote.Target{Namespace: "kube-system"}, want: "^a:8087"},
		"any namespace": {cluster: cluster{pods: one(pod("x/a", "/cluster-autoscaler")), working: a}, want: "^a:8087"},
		"rights in one namespace": {
			cluster: cluster{pods: inTwoNamespaces, working: both, only: "kube-system"}, want: "^a:8087"},
		"no rights": {cluster: cluster{pods: inTwoNamespaces, only: "x"}, want: "(?s)found no Pod.*get pods"},

		"a sidecar's own port": {cluster: cluster{
			pods: one(pod("own/a", sidecar+" --metrics-address=:9000")), working: []string{"a:9000"}}, want: "^a:9000"},
		"another port, compiled in": {
			cluster: cluster{pods: withAddress("127.0.0.1:9000"), working: []string{"a:9000"}}, want: "^a:9000"},
		"no port":  {cluster: cluster{pods: withAddress("off")}, want: "HCLOUD_STATUS_ADDRESS is off"},
		"upstream": {cluster: cluster{pods: pair(compiledIn), leases: bLeads}, want: "Pod kube-system/b.*upstream's"},
		"a Pod that has not started": {cluster: cluster{pods: one(edited(pod("own/a", stock, sidecar),
			func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending }))}, want: "own/a is Pending"},
		"other programs": {cluster: cluster{pods: []corev1.Pod{
			pod("own/a", "hccm --cloud-provider=hcloud"), pod("own/b", "dex serve"), pod("own/c", stock),
		}, working: both}, want: "^context production: found no Pod with the provider"},
	} {
		t.Run(name, func(t *testing.T) {
			st, err := c.connect(t, c.Target).Status(t.Context())
			if err != nil {
				require.Regexp(t, c.want, err.Error())
				return
			}
			require.Regexp(t, c.want, st.Provider.Version)
		})
	}
}

func TestTheFlagsAreThoseOfTheAutoscalerThatLeads(t *testing.T) {
	c := cluster{leases: map[string]string{stockLease: "new"}, pods: []corev1.Pod{
		pod("kube-system/old", stock, sidecar),
		pod("kube-system/new", stock+" -v=4 --nodes x --skip-nodes-with-local-storage=false", sidecar),
	}}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	skips := flags.Bool("skip-nodes-with-local-storage", true, "")
	require.NoError(t, c.connect(t, remote.Target{}).TakeAutoscalerFlags(t.Context(), flags))
	require.False(t, *skips)
}

func TestTheKubeconfigIsFoundAsKubectlFindsIt(t *testing.T) {
	home, url := t.TempDir(), cluster{}.serve(t)
	writeKubeconfig(t, home+"/.kube/config", "home", url)
	first, second := writeKubeconfig(t, home+"/1", "first", url), writeKubeconfig(t, home+"/2", "second", url)
	list := strings.Join([]string{home + "/absent", first, second}, string(filepath.ListSeparator))
	for _, c := range []struct {
		remote.Target
		variable, want string
	}{
		{remote.Target{}, "", "^home$"},
		{remote.Target{}, list, "^first$"},
		{remote.Target{Context: "second"}, list, "^second$"},
		{remote.Target{Kubeconfig: second}, list, "^second$"},
		{remote.Target{}, os.DevNull, "^there is no kubeconfig$"},
		{remote.Target{Namespace: "x"}, os.DevNull, "give --kubeconfig or --context"},
		{remote.Target{Context: "home"}, list, `no context "home"`},
		{remote.Target{Kubeconfig: home + "/absent"}, "", "no such file"},
	} {
		env := map[string]string{"HOME": home, "KUBECONFIG": c.variable}
		connected, err := remote.Connect(c.Target, func(name string) string { return env[name] })
		if err != nil {
			require.Regexp(t, c.want, err.Error())
			continue
		}
		require.Regexp(t, c.want, connected.Context)
	}
}
