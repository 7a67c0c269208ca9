package status

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"
)

func TestATakenPortIsReportedAndUsedOnceItIsFree(t *testing.T) {
	t.Parallel()
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address, lines := taken.Addr().String(), make(chan string, 2)
	log := funcr.New(func(_, line string) { lines <- line }, funcr.Options{})
	ctx, stop := context.WithCancel(klog.NewContext(t.Context(), log))
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	serving.Go(func() {
		Serve(ctx, address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"provider": {}}`) // Fetch notices a failure.
		}))
	})
	require.Regexp(t, "scaling goes on.*HCLOUD_STATUS_ADDRESS.*"+address, <-lines)

	require.NoError(t, taken.Close())
	require.Contains(t, <-lines, "Serving the status")
	_, err = Fetch(t.Context(), address)
	require.NoError(t, err)
}
