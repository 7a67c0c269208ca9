package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/emptypb"
)

// kubeconfigFor serves a stand-in for the API server, and returns the path of its kubeconfig.
func kubeconfigFor(t testing.TB, api http.Handler) string {
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	path := t.TempDir() + "/kubeconfig"
	const format = "{current-context: c, contexts: [{name: c, context: " +
		"{cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}"
	require.NoError(t, os.WriteFile(path, fmt.Appendf([]byte("---\n"), format, server.URL), 0o600))
	return path
}

// awaitView plays the autoscaler's loop until the view is current.
func (s *server) awaitView() {
	require.Eventually(s.t, func() bool {
		_, err := s.client.Refresh(s.t.Context(), &emptypb.Empty{})
		_, metrics := s.get("/metrics")
		return err == nil && strings.Contains(metrics, "\nhetzner_autoscaler_cluster_view_stale 0\n")
	}, time.Minute, 50*time.Millisecond)
}

func TestServeWatchesTheClusterOfItsKubeconfig(t *testing.T) {
	t.Parallel()
	_, e := newProject(t)
	api := newAPIServer(2, 4)
	s := startServe(t, os.Args[0], e, "--insecure", "--kubeconfig="+kubeconfigFor(t, api))
	s.connect(nil)
	require.Eventually(t, api.settled, time.Minute, 50*time.Millisecond)
	s.awaitView()

	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	log, err := s.finish()
	require.NoError(t, err)
	require.NotContains(t, log, "without a view")
}

func TestServeScalesWhileTheAPIServerRefusesOrHangs(t *testing.T) {
	t.Parallel()
	for name, api := range map[string]http.HandlerFunc{
		"refuses": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"hangs":   func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, e := newProject(t)
			s := startServe(t, os.Args[0], e, "--insecure", "--kubeconfig="+kubeconfigFor(t, api))
			s.connect(nil)
			require.Equal(t, []string{"RUNNING"}, s.grow("edge", 1))
			s.requireHealthy()
			_, metrics := s.get("/metrics")
			require.Contains(t, metrics, "\nhetzner_autoscaler_cluster_view_stale 1\n")

			require.NoError(t, s.Process.Signal(syscall.SIGTERM))
			_, err := s.finish()
			require.NoError(t, err)
		})
	}
}

func TestServeStartsWithoutAViewAndSaysWhy(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	kubeconfig := kubeconfigFor(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	for reason, args := range map[string][]string{
		"this is no Pod, and there is no --kubeconfig": nil,
		"--watch-cluster=false":                        {"--watch-cluster=false", "--kubeconfig=" + kubeconfig},
	} {
		_, e := newProject(t)
		e["KUBECONFIG"] = kubeconfig
		s := startServe(t, os.Args[0], e, append(args, "--insecure")...)
		require.NoError(t, s.Process.Signal(syscall.SIGTERM))
		log, err := s.finish()
		require.NoError(t, err)
		require.Regexp(t, `"Running without a view of the cluster.* reason="`+reason, log)
	}
	require.Zero(t, requests.Load())
}

func TestABadKubeconfigIsRefusedWithTheReason(t *testing.T) {
	for want, path := range map[string]string{
		"no such file":                          t.TempDir() + "/absent",
		"has no current context with a cluster": writeFile(t, ""),
		"error loading config file":             writeFile(t, "clusters: 3"),
		"context was not found":                 writeFile(t, "current-context: gone"),
	} {
		_, e := newProject(t)
		_, err := run(t, e, slices.Concat([]string{"serve", "--insecure", "--kubeconfig=" + path}, loopback)...)
		require.ErrorContains(t, err, "--kubeconfig: ")
		require.ErrorContains(t, err, want)

		out, err := run(t, e, slices.Concat([]string{"validate", "--offline", "--kubeconfig=" + path}, examplePools)...)
		require.ErrorIs(t, err, errInvalid)
		require.Contains(t, out, "--kubeconfig: ")
	}
}

// BenchmarkViewOf500NodesAnd15000Pods reports what the view adds to the peak
// resident memory of the release binary: over the first list, a change of every
// object, a second list, and the autoscaler's loops meanwhile. It needs Linux.
func BenchmarkViewOf500NodesAnd15000Pods(b *testing.B) {
	const limitMiB = 40
	binary := buildRelease(b)
	_, e := newProject(b)
	for b.Loop() {
		blind := startServe(b, binary, e, "--insecure", "--watch-cluster=false")
		blind.connect(nil)
		blind.instances("workers")

		api := newAPIServer(500, 15_000)
		s := startServe(b, binary, e, "--insecure", "--kubeconfig="+kubeconfigFor(b, api))
		s.connect(nil)
		for !api.settled() {
			s.instances("workers")
			time.Sleep(time.Second)
		}
		s.awaitView()

		added := s.peakMiB() - blind.peakMiB()
		b.ReportMetric(added, "added-MiB")
		require.LessOrEqual(b, added, float64(limitMiB))
	}
}
