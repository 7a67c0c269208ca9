package scenario

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	hetzner "github.com/hetznerautoscaler/hetzner-autoscaler"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/report/status"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
	"github.com/hetznerautoscaler/hetzner-autoscaler/test/harness/kube"
)

const (
	day = 24 * time.Hour
	// step is how often the cluster moves on.
	step = 10 * time.Second
)

// World is a project, a cluster on its servers, and an autoscaler. It lives in a synctest bubble.
type World struct {
	*testing.T
	*kube.Cluster
	Cloud *simulator.Cloud
	Mode  Mode
	// Flags take effect when the autoscaler starts.
	Flags Flags
	// ClusterName is HCLOUD_CLUSTER_NAME.
	ClusterName string
	// ExpanderCheapest is a sidecar's --expander-cheapest.
	ExpanderCheapest bool
	Autoscaler       Autoscaler
	// ViewClient is the connection with which a sidecar watches the cluster.
	ViewClient *kube.Client

	start      Start
	configFile string
	config     string
	log        logBuffer
	nextLoop   time.Time
	eachStep   []func()
}

// NewWorld returns a world whose autoscaler has not started. It is stopped when the test ends.
func NewWorld(t *testing.T, mode Mode, start Start) *World {
	t.Helper()
	cloud := simulator.New(simulator.Options{BootTime: 15 * time.Second, Latency: 50 * time.Millisecond})
	cloud.AddSampleProject()
	w := &World{T: t, Cluster: kube.New(cloud), Cloud: cloud, Mode: mode, Flags: StockFlags, start: start}
	w.configFile, w.ViewClient = filepath.Join(t.TempDir(), "config.yaml"), w.Connect()
	if !mode.View {
		w.ClusterName = "production" // As the manual advises.
	}
	t.Cleanup(func() {
		w.stop()
		if t.Failed() {
			t.Log(w.Logs())
		}
	})
	return w
}

// Another stops this world's autoscaler, and returns a new world with the same mode and flags, to compare with.
func (w *World) Another() *World {
	w.stop()
	other := NewWorld(w.T, w.Mode, w.start)
	other.Flags = w.Flags
	return other
}

// Start writes a cluster config, with these entries of nodeConfigs in YAML's flow style, and starts the autoscaler.
func (w *World) Start(pools ...string) {
	w.configure(pools...)
	w.Restart()
}

func (w *World) configure(pools ...string) {
	w.writeConfig("imagesForArch: {amd64: os=talos, arm64: os=talos}\nnodeConfigs:\n  " +
		strings.Join(pools, "\n  ") + "\n")
}

// Edit replaces text in the cluster config, which the provider then reloads.
func (w *World) Edit(old, replacement string) {
	w.Helper()
	require.Contains(w, w.config, old)
	w.writeConfig(strings.ReplaceAll(w.config, old, replacement))
}

func (w *World) writeConfig(config string) {
	w.config = config
	require.NoError(w, os.WriteFile(w.configFile, []byte(config), 0o600))
}

// Restart kills and starts both the autoscaler and the provider.
func (w *World) Restart() {
	w.stop()
	env := w.env()
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&w.log)))
	w.Autoscaler = w.start(Setup{
		T: w.T, Context: klog.NewContext(w.Context(), logger), Log: &w.log,
		Mode: w.Mode, Flags: w.Flags, Cluster: w.Cluster, ViewClient: w.ViewClient,
		Env: env, Options: hetzner.Options{
			Transport: w.Cloud, ExpanderCheapest: w.ExpanderCheapest,
			Getenv: func(name string) string { return env[name] },
		},
	})
}

func (w *World) env() map[string]string {
	return map[string]string{
		"HCLOUD_TOKEN": "token", "HCLOUD_ENDPOINT": "http://simulator.invalid/v1",
		"HCLOUD_CLUSTER_CONFIG_FILE": w.configFile,
		"HCLOUD_CLUSTER_NAME":        w.ClusterName,
		"HCLOUD_STATUS_ADDRESS":      "off", // A socket would stop virtual time.
	}
}

// RestartProvider restarts a sidecar alone. Compiled in, the autoscaler goes with it.
func (w *World) RestartProvider() {
	if w.Mode.Sidecar {
		w.Autoscaler.RestartProvider()
	} else {
		w.Restart()
	}
}

func (w *World) stop() {
	if w.Autoscaler != nil {
		w.Autoscaler.Stop()
		w.Autoscaler = nil
	}
}

// EachStep has a function called every ten seconds from now on, to drive a load or to check an invariant.
func (w *World) EachStep(f func()) { w.eachStep = append(w.eachStep, f) }

// Run lets time pass.
func (w *World) Run(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		w.advance()
	}
}

// Until lets time pass until something is so, and returns how long that took. It fails the test after the limit.
func (w *World) Until(what string, limit time.Duration, done func() bool) time.Duration {
	w.Helper()
	began := time.Now()
	for !done() {
		if time.Since(began) >= limit {
			w.Fatalf("not within %s: %s\n%s", limit, what, w.describe())
		}
		w.advance()
	}
	return time.Since(began)
}

func (w *World) advance() {
	began := time.Now()
	for _, f := range w.eachStep {
		f()
	}
	w.Step()
	synctest.Wait() // The watches have delivered.
	if !began.Before(w.nextLoop) {
		w.nextLoop = began.Add(w.Flags.ScanInterval)
		w.Autoscaler.Loop()
	}
	time.Sleep(time.Until(began.Add(step)))
}

// Status is what the status command gets from the provider.
func (w *World) Status() *status.Status {
	var st status.Status
	require.NoError(w, json.Unmarshal([]byte(w.statusJSON()), &st))
	return &st
}

func (w *World) statusJSON() string {
	answer := httptest.NewRecorder()
	w.Autoscaler.Provider().StatusHandler().ServeHTTP(answer,
		httptest.NewRequestWithContext(w.Context(), http.MethodGet, "/status", nil))
	return answer.Body.String()
}

// Logs is all that the provider and the autoscaler have logged, in all their lives.
func (w *World) Logs() string { return w.log.String() }

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
