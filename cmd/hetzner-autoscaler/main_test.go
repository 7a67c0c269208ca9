package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/simulator"
)

// asCommand makes the test binary behave as the real one, for tests that need a process.
const asCommand = "HETZNER_AUTOSCALER_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	// The parallel tests wait for processes and timers, and need no core each.
	if err := flag.Set("test.parallel", "32"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type env map[string]string

var examplePools = []string{"--nodes=0:3:cx23:fsn1:edge", "--nodes=1:10:cx33:fsn1:workers"}

// newProject serves a simulated project and returns the example's environment for it.
func newProject(t testing.TB) (*simulator.Cloud, env) {
	cloud := simulator.New(simulator.Options{})
	cloud.AddSampleProject()
	endpoint, stop, err := cloud.Listen(t.Context(), "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(stop)
	return cloud, exampleEnv(endpoint)
}

func withPools(args ...string) []string { return append(args, examplePools...) }

func readOnlyProject(t *testing.T) (*simulator.Cloud, env) {
	cloud, e := newProject(t)
	cloud.SetTokens(map[string]simulator.Access{e["HCLOUD_TOKEN"]: simulator.ReadOnly})
	return cloud, e
}

func exampleEnv(endpoint string) env {
	return env{
		"HCLOUD_ENDPOINT": endpoint, "HCLOUD_TOKEN": "token-marker",
		"HCLOUD_STRICT": "true", "HCLOUD_FIREWALL": "cluster", "HCLOUD_NETWORK": "k8s",
		"HCLOUD_CLUSTER_CONFIG_FILE": "../../examples/cluster-config.json",
	}
}

// run runs a command in this process, and squeezes the padding out of its tables.
func run(t *testing.T, e env, args ...string) (string, error) {
	var out bytes.Buffer
	cmd := newRootCommand(func(name string) string { return e[name] })
	cmd.SetOut(&out)
	cmd.SetArgs(args)
	err := cmd.ExecuteContext(t.Context())
	return regexp.MustCompile(" +").ReplaceAllString(out.String(), " "), err
}

// process is a running command, whose output is read as it comes.
type process struct {
	*exec.Cmd
	t      testing.TB
	output io.Closer
	lines  *bufio.Scanner
	seen   strings.Builder
}

func startProcess(t testing.TB, binary string, e env, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), binary, args...), t: t}
	p.Env = []string{asCommand + "=1", "GORACE=atexit_sleep_ms=0"}
	for name, value := range e {
		p.Env = append(p.Env, name+"="+value)
	}
	output, err := p.StdoutPipe()
	require.NoError(t, err)
	p.Stderr, p.output, p.lines = p.Stdout, output, bufio.NewScanner(output)
	require.NoError(t, p.Start())
	return p
}

// await returns the submatches of the first line from now on that matches.
func (p *process) await(pattern string) []string {
	p.t.Helper()
	for wanted := regexp.MustCompile(pattern); p.lines.Scan(); {
		fmt.Fprintln(&p.seen, p.lines.Text())
		if match := wanted.FindStringSubmatch(p.lines.Text()); match != nil {
			return match[1:]
		}
	}
	require.FailNow(p.t, "the process ended before "+pattern, p.seen.String())
	return nil
}

// finish waits for the process to end, and returns all its output.
func (p *process) finish() (string, error) {
	for p.lines.Scan() {
		fmt.Fprintln(&p.seen, p.lines.Text())
	}
	return p.seen.String(), p.Wait()
}

func TestDemoShowsWhatTheSimulatorHolds(t *testing.T) {
	t.Parallel()
	var out string
	synctest.Test(t, func(t *testing.T) {
		var err error
		out, err = run(t, nil, "demo")
		require.NoError(t, err)
	})
	require.Contains(t, out, "simulated")
	for pattern, times := range map[string]int{
		`Time is compressed`:                            1,
		`edge-[0-9a-f]+ cx23 fsn1 true cluster, edge\n`: 2,
		`3 fail with out_of_stock`:                      1,
		`workers: 3 cpx32, 106.47 a month`:              1,
		`4 nodes, so the cpx32`:                         3,
		`workers: 3 cx33, 25.47 a month`:                1,
		`holds 0 servers.* 8 deletes`:                   1,
	} {
		require.Len(t, regexp.MustCompile(pattern).FindAllString(out, -1), times, pattern)
	}
}

func TestVersionIsTheOneTheBuildRecorded(t *testing.T) {
	out, err := run(t, nil, "version", "--output=json")
	require.NoError(t, err)
	var info versionInfo
	require.NoError(t, json.Unmarshal([]byte(out), &info))
	require.Equal(t, "(devel)", info.Version, "a test binary is no release")

	out, err = run(t, nil, "--version")
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintln("hetzner-autoscaler (devel)", info.Go, info.Platform), out)
}

func TestEveryCommandHasAnExampleAndShellsCanCompleteIt(t *testing.T) {
	for _, cmd := range newRootCommand(nil).Commands() {
		require.Contains(t, cmd.Example, "hetzner-autoscaler "+cmd.Name())
	}
	out, err := run(t, nil, "__complete", "status", "--output", "")
	require.NoError(t, err)
	require.Contains(t, out, "text\njson\n")

	_, err = run(t, nil, "status", "--output=yaml")
	require.ErrorContains(t, err, "write text or json")
}

func TestManualHasEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	require.NoError(t, err)
	for _, cmd := range newRootCommand(nil).Commands() {
		require.Contains(t, string(manual), "\n## "+cmd.Name()+"\n")
		for _, flag := range regexp.MustCompile(
			`(?m)^ +(?:-\w, )?(--[\w-]+)`).FindAllStringSubmatch(cmd.Flags().FlagUsages(), -1) {
			require.Contains(t, string(manual), "`"+flag[1]+"`")
		}
	}
}

func writeFile(t testing.TB, content string) string {
	f, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	_, err = io.WriteString(f, content)
	require.NoError(t, err)
	require.NoError(t, f.Close())
	return f.Name()
}
