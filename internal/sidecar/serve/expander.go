package serve

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc/credentials"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/klog/v2"
)

// selfSignedLifetime outlasts any Pod: the autoscaler reads the certificate only
// at its start, so it could not follow a renewal.
const selfSignedLifetime = 100 * 365 * 24 * time.Hour

// Expander configures the gRPC expander. Its zero value turns it off.
type Expander struct {
	Address string
	// CertDir holds tls.crt and tls.key. The autoscaler insists on TLS.
	CertDir  string
	Cheapest bool
}

// Enabled reports whether the expander is to be served.
func (e Expander) Enabled() bool { return e.Address != "" }

// Check returns what is wrong with the flags, or with the files if there are
// any. It writes nothing.
func (e Expander) Check() error {
	switch {
	case e == Expander{}:
		return nil
	case !e.Enabled() && e.Cheapest:
		return errors.New("--expander-cheapest does nothing without the expander; " +
			"give --expander-address and --expander-cert-dir too")
	case !e.Enabled():
		return errors.New("--expander-cert-dir does nothing without the expander; give --expander-address too")
	case e.CertDir == "":
		return errors.New("the autoscaler calls an expander only over TLS; " +
			"give --expander-cert-dir, a directory that the autoscaler can read too")
	case e.hasNoFiles():
		return nil
	}
	_, err := e.load()
	return err
}

// credentials makes a self-signed pair if the directory has none.
func (e Expander) credentials(log klog.Logger) (credentials.TransportCredentials, error) {
	if e.hasNoFiles() {
		if err := e.writeSelfSigned(); err != nil {
			return nil, fmt.Errorf(
				"--expander-cert-dir: %w; make the directory writable, or put tls.crt and tls.key in it", err)
		}
		log.Info("Made a self-signed certificate for the expander", "path", e.certFile())
	}
	return reloadingTLS(log, e.load)
}

func (e Expander) certFile() string { return filepath.Join(e.CertDir, "tls.crt") }
func (e Expander) keyFile() string  { return filepath.Join(e.CertDir, "tls.key") }

// hasNoFiles is false for half a pair, which is never replaced: a running
// autoscaler may trust that certificate, and the key may be someone's only copy.
func (e Expander) hasNoFiles() bool { return isAbsent(e.certFile()) && isAbsent(e.keyFile()) }

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (e Expander) writeSelfSigned() error {
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{
		Host: "localhost", AlternateIPs: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback}, MaxAge: selfSignedLifetime,
	})
	if err != nil {
		return err
	}
	err = keyutil.WriteKey(e.keyFile(), keyPEM)
	if err == nil {
		err = cert.WriteCert(e.certFile(), certPEM)
	}
	if err != nil {
		// Half a pair would stop the next start too.
		_, _ = os.Remove(e.keyFile()), os.Remove(e.certFile())
	}
	return err
}

func (e Expander) load() (*tls.Config, error) {
	const wayOut = "supply a valid tls.crt and tls.key, " +
		"or remove both to get a self-signed pair, and then restart the autoscaler"
	pair, err := tls.LoadX509KeyPair(e.certFile(), e.keyFile())
	if err != nil {
		return nil, fmt.Errorf("--expander-cert-dir: %w; %s", err, wayOut)
	}
	if expiry := pair.Leaf.NotAfter; time.Now().After(expiry) {
		return nil, fmt.Errorf("--expander-cert-dir: %s expired at %s; %s",
			e.certFile(), expiry.Format(time.RFC3339), wayOut)
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}}, nil
}
