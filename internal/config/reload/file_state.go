package reload

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/hetznerapi"
)

// retries space out the tries of a rejected file.
// It is tried again because a firewall that it names may be created a moment later.
var retries = wait.Backoff{Duration: 30 * time.Second, Factor: 2, Steps: 10, Cap: 15 * time.Minute}

// verdict is how the last try to load a file ended.
type verdict int

const (
	inEffect verdict = iota
	// rejected: the content is at fault.
	rejected
	// unchecked: the API refused a request, which says nothing about the content.
	unchecked
	// inOutage: the same, for a fault that will pass by itself.
	inOutage
)

// uncheckedError is a request that failed while a file was checked.
type uncheckedError struct{ cause error }

func (e uncheckedError) Unwrap() error { return e.cause }

func (e uncheckedError) Error() string {
	return "the API cannot check it yet, so it is tried again shortly: " + e.cause.Error()
}

func verdictOf(err error) verdict {
	_, requestFailed := errors.AsType[uncheckedError](err)
	switch {
	case err == nil:
		return inEffect
	case !requestFailed:
		return rejected
	case hetznerapi.ClassOf(err).Transient():
		return inOutage
	}
	return unchecked
}

// fileState remembers a file that is not in effect, so that it is neither resolved nor reported at every reading.
type fileState struct {
	verdict verdict
	digest  config.Digest
	backoff wait.Backoff
	retry   time.Time
}

// isDue reports whether changed content is to be tried now.
func (s fileState) isDue(digest config.Digest, now time.Time) bool {
	return digest != s.digest || !now.Before(s.retry)
}

// after returns the state that follows a try, and whether its failure is yet to be logged.
func (s fileState) after(digest config.Digest, v verdict, now time.Time) (next fileState, isNews bool) {
	if v == inEffect {
		return fileState{}, false
	}
	isNews = digest != s.digest || v != s.verdict
	next = fileState{verdict: v, digest: digest, backoff: retries}
	if v == rejected && !isNews {
		next.backoff = s.backoff
	}
	next.retry = now.Add(next.backoff.Step())
	return next, isNews
}
