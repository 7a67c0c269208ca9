//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

// controlPlane is etcd, the API server with RBAC enforced, and the scheduler.
type controlPlane struct {
	*machine
	kube        kubernetes.Interface
	url, etcd   string
	certificate []byte
	// adminConfig is the path of a kubeconfig that may do anything.
	adminConfig string
}

func startControlPlane(m *machine) *controlPlane {
	etcd, peers := "http://"+m.freeAddress(), "http://"+m.freeAddress()
	m.start("etcd", command{binary: "etcd", args: []string{
		"--data-dir=" + m.t.TempDir(), "--unsafe-no-fsync",
		"--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
		"--listen-peer-urls=" + peers, "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers,
	}})

	address := m.freeAddress()
	host, port, err := net.SplitHostPort(address)
	require.NoError(m.t, err)
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	require.NoError(m.t, err)
	keyFile, adminToken := m.writeFile("tls.key", key), rand.Text()
	cp := &controlPlane{machine: m, url: "https://" + address, etcd: etcd, certificate: certificate}
	// Its start is most of what a scenario costs, and much of that is garbage collection.
	m.start("kube-apiserver", command{binary: "kube-apiserver", env: []string{"GOGC=400"}, args: []string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--endpoint-reconciler-type=none", // An endpoint may not be on loopback.
		"--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file=" + m.writeFile("tls.crt", certificate), "--tls-private-key-file=" + keyFile,
		"--service-account-issuer=" + cp.url, "--service-account-key-file=" + keyFile,
		"--service-account-signing-key-file=" + keyFile,
		"--token-auth-file=" + m.writeFile("tokens.csv", []byte(adminToken+",admin,admin,system:masters\n")),
		"--authorization-mode=RBAC",
		// These two rely on the controller manager, which does not run.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
	}})

	cp.adminConfig = cp.writeKubeconfig(adminToken)
	cp.kube, err = kubernetes.NewForConfig(&rest.Config{
		Host: cp.url, BearerToken: adminToken, TLSClientConfig: rest.TLSClientConfig{CAData: certificate}, QPS: -1,
	})
	require.NoError(m.t, err)
	m.await("the API server", func() bool {
		return cp.kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(m.t.Context()).Error() == nil
	})

	m.start("kube-scheduler", command{binary: "kube-scheduler", args: []string{
		"--kubeconfig=" + cp.adminConfig, "--leader-elect=false", "--secure-port=0",
	}})
	return cp
}

func (cp *controlPlane) writeKubeconfig(token string) (path string) {
	const name = "e2e"
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: cp.url, CertificateAuthorityData: cp.certificate},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	require.NoError(cp.t, err)
	return cp.writeFile("kubeconfig", content)
}

// kubeconfigOf returns the path of a kubeconfig with the rights of a ServiceAccount in kube-system.
func (cp *controlPlane) kubeconfigOf(serviceAccount string) string {
	issued, err := cp.kube.CoreV1().ServiceAccounts(metav1.NamespaceSystem).
		CreateToken(cp.t.Context(), serviceAccount, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(cp.t, err)
	return cp.writeKubeconfig(issued.Status.Token)
}

// restoreNode writes a Node to etcd, as a backup would. The API server would give it today's creation time.
func (cp *controlPlane) restoreNode(ctx context.Context, node *corev1.Node) error {
	node.APIVersion, node.Kind, node.UID = "v1", "Node", types.UID(rand.Text())
	value, err := json.Marshal(node)
	if err != nil {
		return err
	}
	put, err := json.Marshal(map[string][]byte{"key": []byte("/registry/minions/" + node.Name), "value": value})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, cp.etcd+"/v3/kv/put", bytes.NewReader(put))
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd refused the Node %s: %s", node.Name, resp.Status)
	}
	return nil
}

// administer runs kubectl or helm on kube-system.
func (cp *controlPlane) administer(tool string, args ...string) {
	cp.t.Helper()
	cp.run(tool,
		append([]string{"--kubeconfig=" + cp.adminConfig, "--namespace=" + metav1.NamespaceSystem}, args...)...)
}
