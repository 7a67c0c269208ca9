//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// patience bounds every wait. Only a failing test uses it up.
	patience     = 5 * time.Minute
	pollInterval = 250 * time.Millisecond
	// logTailLines is how much of each log a failed test prints.
	logTailLines = 40

	anyLoopbackPort = "127.0.0.1:0"
)

// machine holds the processes and files of one test, and ends them with it.
type machine struct {
	t         *testing.T
	processes []*process
}

// process is a program that is expected to run until the test stops it.
type process struct {
	t       *testing.T
	name    string
	logFile string
	cmd     *exec.Cmd
	exited  chan struct{}
	stopped bool
}

// command is all that a process is given. It inherits no environment, so a
// developer's own token or kubeconfig cannot reach it.
type command struct {
	binary    string
	args, env []string
	// hostname, if set, takes the place of the machine's.
	hostname string
}

// line returns the program and its arguments. A host name needs a namespace of
// its own, as in a container. Each step execs the next, so signals reach the binary.
func (c command) line() []string {
	line := append([]string{c.binary}, c.args...)
	if c.hostname == "" {
		return line
	}
	return append([]string{
		"unshare", "--map-root-user", "--uts", "/bin/sh", "-c", `hostname "$0" && exec "$@"`, c.hostname,
	}, line...)
}

func (m *machine) start(name string, c command) *process {
	log, err := os.CreateTemp(m.t.ArtifactDir(), name+"-*.log")
	require.NoError(m.t, err)
	defer log.Close()

	line := c.line()
	// The test's context ends before its clean-ups, which stop processes in order.
	cmd := exec.CommandContext(context.WithoutCancel(m.t.Context()), line[0], line[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{}, c.env...), log, log
	require.NoError(m.t, cmd.Start())
	p := &process{t: m.t, name: name, logFile: log.Name(), cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState keeps the result.
		close(p.exited)
	}()
	m.processes = append(m.processes, p)
	m.t.Cleanup(func() {
		p.stop(syscall.SIGKILL)
		if m.t.Failed() {
			lines := strings.Split(p.log(), "\n")
			m.t.Logf("The log of %s ends:\n%s", name, strings.Join(lines[max(len(lines)-logTailLines, 0):], "\n"))
		}
	})
	return p
}

func (p *process) stop(signal syscall.Signal) {
	p.stopped = true
	_ = p.cmd.Process.Signal(signal) // It may have exited already.
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Errorf("%s is still running after the signal %q", p.name, signal)
	}
}

func (p *process) log() string {
	log, err := os.ReadFile(p.logFile)
	require.NoError(p.t, err)
	return string(log)
}

// await polls until done. It gives up at once if a process has died.
func (m *machine) await(what string, done func() bool) {
	m.t.Helper()
	m.awaitAfter(0, what, done)
}

// awaitAfter is await for what cannot happen before one of the provider's own timers has run.
func (m *machine) awaitAfter(timer time.Duration, what string, done func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(timer + patience); !done(); time.Sleep(pollInterval) {
		for _, p := range m.processes {
			select {
			case <-p.exited:
				require.True(m.t, p.stopped, "%s ended (%v) during the wait for %s", p.name, p.cmd.ProcessState, what)
			default:
			}
		}
		require.False(m.t, time.Now().After(deadline), "gave up waiting for %s", what)
	}
}

// repeat calls step in the background until the test ends.
func (m *machine) repeat(what string, step func(context.Context) error) {
	ctx, stopped := m.t.Context(), make(chan struct{})
	go func() {
		defer close(stopped)
		for ; ; time.Sleep(pollInterval) {
			if err := step(ctx); ctx.Err() != nil || !assert.NoError(m.t, err, what) {
				return
			}
		}
	}()
	m.t.Cleanup(func() { <-stopped })
}

// run runs a tool to its end.
func (m *machine) run(tool string, args ...string) {
	m.t.Helper()
	output, err := m.tool(tool, args...).CombinedOutput()
	require.NoError(m.t, err, "%s %q: %s", tool, args, output)
}

// tool returns a command that sees none of the developer's settings.
func (m *machine) tool(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.t.Context(), name, args...)
	cmd.Env = []string{"HOME=" + m.t.TempDir(), "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (m *machine) writeFile(name string, content []byte) (path string) {
	path = filepath.Join(m.t.TempDir(), name)
	require.NoError(m.t, os.WriteFile(path, content, 0o600))
	return path
}

// get fetches a page. It is false unless the answer is 200.
func (m *machine) get(url string) (body string, ok bool) {
	req, err := http.NewRequestWithContext(m.t.Context(), http.MethodGet, url, nil)
	require.NoError(m.t, err)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", false
	}
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	return string(content), err == nil && resp.StatusCode == http.StatusOK
}

func (m *machine) listen() net.Listener {
	listener, err := new(net.ListenConfig).Listen(m.t.Context(), "tcp", anyLoopbackPort)
	require.NoError(m.t, err)
	return listener
}

// promisedAddresses keeps a port from going to a second test before the first has bound it.
var promisedAddresses sync.Map

// freeAddress stays below the ports that the kernel hands out, since any connection might take one of those meanwhile.
func (m *machine) freeAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", 10_000+rand.IntN(20_000))
		if _, taken := promisedAddresses.LoadOrStore(address, true); taken {
			continue
		}
		listener, err := new(net.ListenConfig).Listen(m.t.Context(), "tcp", address)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		require.NoError(m.t, err)
		require.NoError(m.t, listener.Close())
		return address
	}
}
