//go:build e2e

// Package e2e runs a real cluster-autoscaler on a real control plane, against
// the simulator. Each test has a cluster of its own, all on loopback, and runs
// the containers of an example Deployment as local processes.
//
// It needs etcd, kube-apiserver, kube-scheduler, kube-controller-manager,
// kubectl, helm, jq, openssl and unshare on PATH,
// the Git history, and:
//
//	CLUSTER_AUTOSCALER_BIN         a stock cluster-autoscaler, run over gRPC
//	CLUSTER_AUTOSCALER_INTREE_BIN  optional: one with the provider compiled in
//
// With go test -artifacts, every process's log is kept.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const repository = "../.."

// way is how the autoscaler reaches the provider.
type way struct {
	name string
	// variable names the autoscaler's binary.
	variable string
	manifest string
}

var (
	overGRPC = way{"grpc", "CLUSTER_AUTOSCALER_BIN", repository + "/examples/deployment-sidecar.yaml"}
	inTree   = way{"intree", "CLUSTER_AUTOSCALER_INTREE_BIN", repository + "/examples/deployment-intree.yaml"}
)

func (w way) binary() string { return os.Getenv(w.variable) }

// providerBinary is built by TestMain.
var providerBinary string

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintf(os.Stderr, "The end-to-end tests cannot run:\n%v\n", err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	if err := checkBinaries(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "e2e")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	providerBinary = filepath.Join(dir, "hetzner-autoscaler")
	build := exec.CommandContext(context.Background(), "go", "build",
		"-o", providerBinary, repository+"/cmd/hetzner-autoscaler")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the provider: %w\n%s", err, output)
	}
	m.Run()
	return nil
}

func checkBinaries() (missing error) {
	for _, name := range []string{
		"etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager",
		"kubectl", "helm", "jq", "openssl", "unshare",
	} {
		if _, err := exec.LookPath(name); err != nil {
			missing = errors.Join(missing, fmt.Errorf("%s is not on PATH", name))
		}
	}
	for _, w := range []way{overGRPC, inTree} {
		if _, err := exec.LookPath(w.binary()); err != nil && (w == overGRPC || w.binary() != "") {
			missing = errors.Join(missing,
				fmt.Errorf("%s=%q is not an executable; set it to the absolute path of cluster-autoscaler",
					w.variable, w.binary()))
		}
	}
	return missing
}

// bothWays runs a scenario over gRPC and in-tree, each on a new cluster.
func bothWays(t *testing.T, scenario func(*testing.T, *cluster)) {
	through(t, scenario, overGRPC, inTree)
}

func through(t *testing.T, scenario func(*testing.T, *cluster), ways ...way) {
	eachWay(t, func(t *testing.T, w way) { scenario(t, newCluster(t, w)) }, ways...)
}

func eachWay(t *testing.T, scenario func(*testing.T, way), ways ...way) {
	t.Parallel()
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			if w.binary() == "" {
				t.Skipf("%s is not set", w.variable)
			}
			t.Parallel()
			scenario(t, w)
		})
	}
}
