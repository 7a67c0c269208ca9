package main

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
	"k8s.io/client-go/util/cert"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/expander"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// The example's pool workers has these fallbacks.
const (
	workersInNuremberg = "workers@cx33-nbg1"
	expensiveWorkers   = "workers@cpx32-fsn1"
)

// expanderServer is a serve process with its expander on.
type expanderServer struct {
	*server
	expanderAddress string
}

func expanderFlags(certDir string) []string {
	return []string{"--insecure", "--expander-address=127.0.0.1:0", "--expander-cert-dir=" + certDir}
}

func startExpander(t testing.TB, binary string, e env, certDir string, args ...string) expanderServer {
	s := launchServe(t, binary, e, append(expanderFlags(certDir), args...)...)
	address := s.await(`"The expander is listening" address="(\S+)"`)[0]
	s.await(`"Serving"`)
	s.connect(nil)
	_, err := s.client.Refresh(t.Context(), &emptypb.Empty{})
	require.NoError(t, err)
	return expanderServer{s, address}
}

// trust reads the certificate once, as the autoscaler does.
func trust(t testing.TB, certDir, serverName string) credentials.TransportCredentials {
	transport, err := credentials.NewClientTLSFromFile(filepath.Join(certDir, "tls.crt"), serverName)
	require.NoError(t, err)
	return transport
}

func (s expanderServer) dial(transport credentials.TransportCredentials) *grpc.ClientConn {
	conn, err := grpc.NewClient(s.expanderAddress, grpc.WithTransportCredentials(transport))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(content...))
}

// optionWith is one option of a request, in the protocol's field numbers.
func optionWith(group string, nodes uint64, more ...[]byte) []byte {
	count := protowire.AppendVarint(protowire.AppendTag(nil, 2, protowire.VarintType), nodes)
	return field(1, field(1, []byte(group)), count, slices.Concat(more...))
}

func option(group string, nodes uint64, pods int) []byte {
	return optionWith(group, nodes, bytes.Repeat(field(5, []byte("pod")), pods))
}

func callExpander(t testing.TB, conn *grpc.ClientConn, options ...[]byte) (answer []byte, err error) {
	var request, reply emptypb.Empty
	request.ProtoReflect().SetUnknown(slices.Concat(options...))
	err = conn.Invoke(t.Context(), "/grpcplugin.Expander/BestOptions", &request, &reply)
	return reply.ProtoReflect().GetUnknown(), err
}

func bestOptions(t testing.TB, conn *grpc.ClientConn, options ...[]byte) (ids []string) {
	t.Helper()
	answer, err := callExpander(t, conn, options...)
	require.NoError(t, err)
	require.Less(t, len(answer), 100, "an answer repeats no pod")
	for len(answer) > 0 {
		const tagSize = 1
		kept, size := protowire.ConsumeBytes(answer[tagSize:])
		id, _ := protowire.ConsumeString(kept[tagSize:])
		require.Equal(t, field(1, field(1, []byte(id))), answer[:tagSize+size])
		ids, answer = append(ids, id), answer[tagSize+size:]
	}
	return ids
}

func TestExpanderKeepsEachPoolsEarliestChoiceAndOpensThemAll(t *testing.T) {
	t.Parallel()
	cloud, e := newProject(t)
	certDir := t.TempDir()
	s := startExpander(t, os.Args[0], e, certDir)
	client := s.dial(trust(t, certDir, ""))

	groups, err := s.client.NodeGroups(t.Context(), &emptypb.Empty{})
	require.NoError(t, err)
	var open []string
	for _, group := range groups.GetNodeGroups() {
		if group.GetMaxSize() > 0 {
			open = append(open, group.GetId())
		}
	}
	require.ElementsMatch(t, []string{"edge", "workers", workersInNuremberg, expensiveWorkers}, open)

	cloud.Inject(simulator.Fault{Hang: true}) // It answers from memory.
	require.ElementsMatch(t, []string{"edge", "workers"},
		bestOptions(t, client, option(expensiveWorkers, 1, 1), option("workers", 1, 1), option("edge", 1, 1)))
	require.Equal(t, []string{workersInNuremberg},
		bestOptions(t, client, option(expensiveWorkers, 1, 1), option(workersInNuremberg, 1, 1)))
}

func TestExpanderCheapestWeighsNodesAndPods(t *testing.T) {
	t.Parallel()
	_, e := newProject(t)
	certDir := t.TempDir()
	client := startExpander(t, os.Args[0], e, certDir, "--expander-cheapest").dial(trust(t, certDir, ""))

	require.Equal(t, []string{"edge"}, bestOptions(t, client, option("workers", 1, 3), option("edge", 1, 3)))
	require.Equal(t, []string{"workers"}, bestOptions(t, client, option("workers", 1, 3), option("edge", 3, 3)))
	require.Equal(t, []string{"workers"}, bestOptions(t, client, option("workers", 1, 9), option("edge", 1, 1)))
}

// optionOfSize returns an option that makes a request of exactly size bytes.
// Half of its pods are in the legacy field.
func optionOfSize(t testing.TB, size int) []byte {
	pod := bytes.Repeat([]byte("pod-secret"), 400)
	count := size/2/(len(pod)+3) - 1
	legacyPods, pods := bytes.Repeat(field(4, pod), count), bytes.Repeat(field(5, pod), count)
	debug := field(3, bytes.Repeat([]byte("x"), size-len(optionWith("workers", 1, legacyPods, pods))-3))
	large := optionWith("workers", 1, debug, legacyPods, pods)
	require.Equal(t, size, len(large)) //nolint:testifylint // Len would print all of it.
	return large
}

var slow = flag.Bool("slow", false, "also send the largest requests, which is slow under the race detector")

func TestExpanderTakes100MiBAndNoMoreAndLogsNoPod(t *testing.T) {
	if !*slow {
		t.Skip("make scenarios sends them")
	}
	t.Parallel()
	_, e := newProject(t)
	certDir := t.TempDir()
	s := startExpander(t, os.Args[0], e, certDir, "-v=10")
	client := s.dial(trust(t, certDir, ""))

	_, err := callExpander(t, client, optionOfSize(t, 100<<20+1))
	require.Equal(t, codes.ResourceExhausted, status.Code(err))
	s.await(`A call to the expander failed.*larger than max \(104857601 vs. 104857600\)`)
	require.Equal(t, []string{"workers"}, bestOptions(t, client, optionOfSize(t, 100<<20)))

	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	log, err := s.finish()
	require.NoError(t, err)
	require.NotContains(t, log, "pod-secret")
}

func TestAutoscalerStillTrustsARestartedExpander(t *testing.T) {
	t.Parallel()
	cloud, e := newProject(t)
	certDir := filepath.Join(t.TempDir(), "not", "made", "yet")
	cloud.Inject(simulator.Fault{Hang: true})
	first := launchServe(t, os.Args[0], e, expanderFlags(certDir)...)

	// The pair is there long before /readyz passes.
	byAddress, byName := trust(t, certDir, ""), trust(t, certDir, "localhost")
	certificates, err := cert.CertsFromFile(filepath.Join(certDir, "tls.crt"))
	require.NoError(t, err)
	require.True(t, certificates[0].NotAfter.After(time.Now().AddDate(50, 0, 0)))
	key, err := os.Stat(filepath.Join(certDir, "tls.key"))
	require.NoError(t, err)
	require.Zero(t, key.Mode().Perm()&0o077, "the key is private")
	require.NoError(t, first.Process.Kill())

	_, e = newProject(t)
	second := startExpander(t, os.Args[0], e, certDir)
	for _, transport := range []credentials.TransportCredentials{byAddress, byName} {
		require.Equal(t, []string{"edge"}, bestOptions(t, second.dial(transport), option("edge", 1, 1)))
	}
}

func directoryOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func TestServeAndValidateRefuseAnExpanderThatCouldNotWork(t *testing.T) {
	good, other, expired := newIdentity(t), newIdentity(t), newIdentityUntil(t,
		time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC))
	withFiles := func(files map[string]string) []string { return expanderFlags(directoryOf(t, files)) }
	for want, args := range map[string][]string{
		"--expander-cheapest does nothing": {"--insecure", "--expander-cheapest"},
		"--expander-cert-dir does nothing": {"--insecure", "--expander-cert-dir=" + t.TempDir()},
		"give --expander-cert-dir":         {"--insecure", "--expander-address=127.0.0.1:0"},
		"tls.key: no such file":            withFiles(map[string]string{"tls.crt": good.certPEM}),
		"tls.crt: no such file":            withFiles(map[string]string{"tls.key": good.keyPEM}),
		"does not match": withFiles(map[string]string{
			"tls.crt": good.certPEM, "tls.key": other.keyPEM,
		}),
		"tls.crt expired at 2020-01-02": withFiles(map[string]string{
			"tls.crt": expired.certPEM, "tls.key": expired.keyPEM,
		}),
		"not a directory": expanderFlags(writeFile(t, "")),
	} {
		_, e := newProject(t)
		_, err := run(t, e, slices.Concat([]string{"serve"}, loopback, examplePools, args)...)
		require.ErrorContains(t, err, want)
		out, err := run(t, e, slices.Concat([]string{"validate", "--offline"}, examplePools, args)...)
		require.ErrorIs(t, err, errInvalid)
		require.Contains(t, out, want)
	}
}

func TestServeRefusesACertDirThatItCannotWrite(t *testing.T) {
	// Unlike a directory's mode, a link to nowhere stops root too.
	certDir := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(filepath.Join(t.TempDir(), "nowhere"), certDir))
	_, e := newProject(t)
	_, err := run(t, e, slices.Concat([]string{"serve"}, loopback, examplePools, expanderFlags(certDir))...)
	require.ErrorContains(t, err, certDir)
	require.ErrorContains(t, err, "make the directory writable")
}

func TestValidateAndStatusMakeNoCertificate(t *testing.T) {
	_, e := newProject(t)
	parent := t.TempDir()
	for _, command := range []string{"validate", "status"} {
		_, err := run(t, e, slices.Concat([]string{command, "--expander-cheapest"},
			examplePools, expanderFlags(filepath.Join(parent, "certs")))...)
		require.NoError(t, err, command)
	}
	made, err := os.ReadDir(parent)
	require.NoError(t, err)
	require.Empty(t, made)
}

// cluster-autoscaler registers the same protobuf names, and would panic at its start.
func TestCompiledInProviderLinksNoneOfOurGRPCCode(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../..").Output()
	require.NoError(t, err)
	require.Contains(t, string(packages), "/internal/config/resolve\n")
	require.NotRegexp(t, `google.golang.org/grpc|/internal/(expander|externalgrpc)`, string(packages))
}

// BenchmarkExpanderWith100MiBRequests reports the peak resident memory of the
// release binary over ten requests at the limit, and its CPU time for each. It needs Linux.
func BenchmarkExpanderWith100MiBRequests(b *testing.B) {
	const requests = 10
	binary, certDir, large := buildRelease(b), b.TempDir(), optionOfSize(b, expander.MaxRequestBytes)
	_, e := newProject(b)
	for b.Loop() {
		s := startExpander(b, binary, e, certDir)
		client := s.dial(trust(b, certDir, ""))
		bestOptions(b, client, large)
		b.ReportMetric(s.peakMiB(), "first-peak-MiB")
		for range requests - 1 {
			bestOptions(b, client, large)
		}
		b.ReportMetric(s.peakMiB(), "peak-MiB")
		require.NoError(b, s.Process.Signal(syscall.SIGTERM))
		_, err := s.finish()
		require.NoError(b, err)
		b.ReportMetric((s.ProcessState.UserTime()+s.ProcessState.SystemTime()).Seconds()/requests, "CPU-s/request")
	}
}
