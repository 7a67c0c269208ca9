// Package podports stands in for the kubelet's end of a port-forward.
package podports

import (
	"io"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// Listeners has the address of the test's own listener for each <pod>:<port>. Any other port is closed.
type Listeners map[string]string

// ServeHTTP forwards to the Pod that is the path's {pod}. It speaks only SPDY.
func (l Listeners) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return // It has answered.
	}
	accept := func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			defer stream.Close()
			address := l[r.PathValue("pod")+":"+stream.Headers().Get(corev1.PortHeader)]
			if address != "" && stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
				relay(r, stream, address)
			}
		}()
		return nil
	}
	if conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, accept); conn != nil {
		defer conn.Close()
		<-conn.CloseChan()
	}
}

// relay ends at any error, which the client sees as a closed connection.
func relay(r *http.Request, stream io.ReadWriter, address string) {
	conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(conn, stream)
		conn.Close()
	}()
	_, _ = io.Copy(stream, conn)
}
