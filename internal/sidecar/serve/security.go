package serve

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/klog/v2"
)

// Security is mutual TLS, or the explicit lack of it. There is no default:
// whoever can call the server can buy and delete machines.
type Security struct {
	CertFile, KeyFile, ClientCAFile string
	Insecure                        bool
}

// Credentials returns the transport's credentials.
func (s Security) Credentials(log klog.Logger) (credentials.TransportCredentials, error) {
	switch {
	case s == Security{Insecure: true}:
		return insecure.NewCredentials(), nil
	case s.Insecure:
		return nil, errors.New("--insecure contradicts the --tls flags; give one or the other")
	case s.CertFile == "" || s.KeyFile == "" || s.ClientCAFile == "":
		return nil, errors.New("whoever can call this server can buy and delete servers; give all of --tls-cert, " +
			"--tls-key and --tls-client-ca, or --insecure if only the autoscaler can reach --address")
	}
	return reloadingTLS(log, s.load)
}

// reloadingTLS loads again for each connection, so renewed certificates need no restart.
func reloadingTLS(log klog.Logger, load func() (*tls.Config, error)) (credentials.TransportCredentials, error) {
	first, err := load()
	if err != nil {
		return nil, err
	}
	var lastGood atomic.Pointer[tls.Config]
	lastGood.Store(first)
	return credentials.NewTLS(&tls.Config{
		MinVersion: tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			if fresh, err := load(); err != nil {
				log.Error(err, "Could not read the TLS files; the last good ones stay in effect")
			} else {
				lastGood.Store(fresh)
			}
			return lastGood.Load(), nil
		},
	}), nil
}

func (s Security) load() (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	pem, err := os.ReadFile(s.ClientCAFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-client-ca: %w", err)
	}
	clientCAs := x509.NewCertPool()
	if !clientCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--tls-client-ca: %s holds no PEM certificate", s.ClientCAFile)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{certificate},
		ClientCAs:    clientCAs,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}, nil
}
