package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/sidecar/externalgrpc/pb"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

var loopback = []string{"--address=127.0.0.1:0", "--metrics-address=127.0.0.1:0"}

// server is a serve process and a client of it.
type server struct {
	*process
	address, metricsAddress string
	conn                    *grpc.ClientConn
	client                  pb.CloudProviderClient
}

func launchServe(t testing.TB, binary string, e env, args ...string) *server {
	s := &server{process: startProcess(t, binary, e, slices.Concat([]string{"serve"}, loopback, examplePools, args)...)}
	addresses := s.await(`"Listening" address="(\S+)" metricsAddress="(\S+)"`)
	s.address, s.metricsAddress = addresses[0], addresses[1]
	return s
}

func startServe(t testing.TB, binary string, e env, args ...string) *server {
	e["HCLOUD_CLUSTER_NAME"] = "prod" // Without a name, it buys nothing while the API server is away.
	s := launchServe(t, binary, e, args...)
	s.await(`"Serving"`)
	return s
}

// connect dials in plain text if config is nil.
func (s *server) connect(config *tls.Config) {
	transport := insecure.NewCredentials()
	if config != nil {
		transport = credentials.NewTLS(config)
	}
	conn, err := grpc.NewClient(s.address, grpc.WithTransportCredentials(transport))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	s.conn, s.client = conn, pb.NewCloudProviderClient(conn)
}

func (s *server) instances(group string) []*pb.Instance {
	_, err := s.client.Refresh(s.t.Context(), &emptypb.Empty{})
	require.NoError(s.t, err)
	nodes, err := s.client.NodeGroupNodes(s.t.Context(), &pb.GroupRequest{Id: group})
	require.NoError(s.t, err)
	return nodes.GetInstances()
}

// grow orders n servers in an empty group, and returns each one's final state or error code.
func (s *server) grow(group string, n int) (outcomes []string) {
	_, err := s.client.NodeGroupIncreaseSize(s.t.Context(), &pb.ResizeRequest{Id: group, Delta: int32(n)})
	require.NoError(s.t, err)
	for len(outcomes) < n {
		time.Sleep(100 * time.Millisecond)
		outcomes = nil
		for _, instance := range s.instances(group) {
			if info := instance.GetStatus().GetErrorInfo(); info != nil {
				outcomes = append(outcomes, info.GetErrorCode())
			} else if state := instance.GetStatus().GetState(); state == pb.InstanceStatus_RUNNING {
				outcomes = append(outcomes, state.String())
			}
		}
	}
	return outcomes
}

func (s *server) get(path string) (status int, body string) {
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+s.metricsAddress+path, nil)
	require.NoError(s.t, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(s.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(s.t, err)
	return resp.StatusCode, string(text)
}

func (s *server) requireHealthy() {
	for _, path := range []string{"/healthz", "/readyz"} {
		status, _ := s.get(path)
		require.Equal(s.t, http.StatusOK, status, path)
	}
	health, err := grpc_health_v1.NewHealthClient(s.conn).Check(s.t.Context(), &grpc_health_v1.HealthCheckRequest{})
	require.NoError(s.t, err)
	require.Equal(s.t, grpc_health_v1.HealthCheckResponse_SERVING, health.GetStatus())
}

func TestServeTakesAPoolFromZeroToThreeAndBack(t *testing.T) {
	t.Parallel()
	cloud, e := newProject(t)
	s := startServe(t, os.Args[0], e, "--insecure", "-v=10")
	s.connect(nil)
	require.Equal(t, []string{"RUNNING", "RUNNING", "RUNNING"}, s.grow("edge", 3))
	require.Len(t, cloud.Servers(), 3)
	for _, created := range cloud.Servers() {
		require.Equal(t, []int64{simulator.FirewallCluster, simulator.FirewallEdge}, created.Firewalls)
	}

	request := &pb.DeleteNodesRequest{Id: "edge"}
	for _, instance := range s.instances("edge") {
		request.Nodes = append(request.Nodes, &pb.Node{ProviderId: instance.GetId()})
	}
	_, err := s.client.NodeGroupDeleteNodes(t.Context(), request)
	require.NoError(t, err)
	require.Empty(t, cloud.Servers())

	_, metrics := s.get("/metrics")
	require.Contains(t, metrics, `hcloud_api_requests_total{api_endpoint="/servers/-",code="200",method="delete"} 3`)
	require.Contains(t, metrics, "hcloud_api_request_duration_seconds_count")
	require.Contains(t, metrics, "hcloud_api_in_flight_requests")

	cloud.Inject(simulator.Fault{Status: http.StatusUnauthorized})
	require.Equal(t, []string{"access_denied"}, s.grow("workers", 1))
	s.requireHealthy()

	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	log, err := s.finish()
	require.NoError(t, err, "SIGTERM is a clean exit")
	require.Contains(t, log, `"Starting hetzner-autoscaler" version="(devel)"`)
	require.Regexp(t, `"API request" method="DELETE" path="/v1/servers/\d+" status=200 duration=`, log)
	require.NotRegexp(t, "token-marker|JOIN-TOKEN|"+simulator.RootPasswordPrefix, log)
}

func TestServeIsAliveButNotReadyWhileTheAPIHangsAtStart(t *testing.T) {
	t.Parallel()
	cloud, e := newProject(t)
	cloud.Inject(simulator.Fault{Hang: true})
	s := launchServe(t, os.Args[0], e, "--insecure")

	alive, _ := s.get("/healthz")
	ready, _ := s.get("/readyz")
	require.Equal(t, []int{http.StatusOK, http.StatusServiceUnavailable}, []int{alive, ready})
	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	_, err := s.finish()
	require.NoError(t, err)
}

func TestServeRefusesToStartWithTheReason(t *testing.T) {
	for want, args := range map[string][]string{
		"can buy and delete servers":        {},
		"give all of --tls-cert":            {"--tls-cert=a", "--tls-key=b"},
		"--insecure contradicts":            {"--insecure", "--tls-cert=a"},
		"--tls-cert and --tls-key: open a":  {"--tls-cert=a", "--tls-key=b", "--tls-client-ca=c"},
		"--metrics-address: ":               {"--insecure", "--metrics-address=127.0.0.1"},
		`nodeConfigs has no entry "absent"`: {"--insecure", "--nodes=0:1:cx23:fsn1:absent"},
	} {
		_, e := newProject(t)
		_, err := run(t, e, slices.Concat([]string{"serve"}, loopback, args)...)
		require.ErrorContains(t, err, want)
	}
}

// identity is a self-signed certificate, which is its own authority.
type identity struct {
	certPEM, keyPEM string
	pair            tls.Certificate
}

func newIdentity(t *testing.T) identity { return newIdentityUntil(t, time.Now().Add(time.Hour)) }

func newIdentityUntil(t *testing.T, expiry time.Time) identity {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: expiry, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return identity{
		certPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		keyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		pair:    tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: private},
	}
}

func TestMutualTLSAdmitsOnlyTheAutoscaler(t *testing.T) {
	t.Parallel()
	ours, autoscaler, stranger := newIdentity(t), newIdentity(t), newIdentity(t)
	clientCA := writeFile(t, autoscaler.certPEM)
	_, e := newProject(t)
	s := startServe(t, os.Args[0], e, "--tls-cert="+writeFile(t, ours.certPEM),
		"--tls-key="+writeFile(t, ours.keyPEM), "--tls-client-ca="+clientCA)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ours.certPEM))
	as := func(certificates ...tls.Certificate) *tls.Config {
		return &tls.Config{RootCAs: roots, Certificates: certificates}
	}
	admitted := func(config *tls.Config) bool {
		s.connect(config)
		_, err := s.client.NodeGroups(t.Context(), &emptypb.Empty{})
		return err == nil
	}
	require.Equal(t, []bool{true, false, false, false}, []bool{
		admitted(as(autoscaler.pair)), admitted(as(stranger.pair)), admitted(as()), admitted(nil),
	})

	require.NoError(t, os.WriteFile(clientCA, []byte(stranger.certPEM), 0o600))
	require.Equal(t, []bool{false, true}, []bool{admitted(as(autoscaler.pair)), admitted(as(stranger.pair))},
		"a renewed file needs no restart")
	require.NoError(t, os.WriteFile(clientCA, nil, 0o600))
	require.Equal(t, []bool{false, true}, []bool{admitted(as()), admitted(as(stranger.pair))},
		"a broken file leaves the last good one")
}

func buildRelease(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "hetzner-autoscaler")
	build := exec.CommandContext(b.Context(), "go", "build", "-tags", "grpcnotrace", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(b, err, string(output))
	return binary
}

func (s *server) peakMiB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid))
	require.NoError(s.t, err)
	kib, err := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindStringSubmatch(string(status))[1], 64)
	require.NoError(s.t, err)
	return kib / 1024
}

// BenchmarkServeWith5000Servers reports the peak resident memory of the release
// binary over start-up and twenty autoscaler loops. It needs Linux.
func BenchmarkServeWith5000Servers(b *testing.B) {
	binary := buildRelease(b)
	cloud, e := newProject(b)
	labels := map[string]string{
		"hcloud/node-group": "workers", "hcloud/cluster": "prod", "hcloud/user-data-hash": "v1-0",
	}
	for i := range 5000 {
		cloud.AddServer(simulator.Server{
			Name: fmt.Sprintf("workers-%016x", i), Type: "cx33", Labels: labels,
			Image: simulator.SnapshotX86, IPv4: true, IPv6: true, Firewalls: []int64{simulator.FirewallCluster},
		})
	}
	for b.Loop() {
		s := startServe(b, binary, e, "--insecure")
		s.connect(nil)
		for range 20 {
			instances := s.instances("workers")
			require.Len(b, instances, 5000)
			for _, instance := range instances {
				node := &pb.Node{
					Name: "node", ProviderId: instance.GetId(), Labels: map[string]string{"role": "worker"},
				}
				_, err := s.client.NodeGroupForNode(b.Context(), &pb.NodeGroupForNodeRequest{Node: node})
				require.NoError(b, err)
			}
			s.get("/metrics")
		}
		b.ReportMetric(s.peakMiB(), "peak-MiB")
	}
}
