package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// Path is where serve publishes its Status, on its metrics port.
	Path = "/status"

	fetchTimeout = 10 * time.Second
	// maxStatusBytes holds some 100,000 servers.
	maxStatusBytes = 32 << 20
)

// Fetch asks a running provider, at a URL or at <host>:<port>.
func Fetch(ctx context.Context, address string) (*Status, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	target, err := url.Parse(address)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("the provider's address is no HTTP URL; write it like http://127.0.0.1:8087")
	}
	if !strings.HasSuffix(strings.TrimSuffix(target.Path, "/"), Path) {
		target = target.JoinPath(Path)
	}
	status, err := fetch(ctx, strings.TrimSuffix(target.String(), "/"))
	if err != nil {
		return nil, fmt.Errorf("ask the provider at %s: %w", target.Redacted(), err)
	}
	return status, nil
}

func fetch(ctx context.Context, target string) (*Status, error) {
	const checkAddress = "check that this is the --metrics-address of a serve that is as new as this command"
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, fmt.Errorf("no answer within %s", fetchTimeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	query := req.URL.Query()
	query.Set(TrialsParameter, "true")
	req.URL.RawQuery = query.Encode()
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // The caller names the URL.
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusServiceUnavailable:
		return nil, errors.New("it is still starting; try again, or see its log")
	default:
		return nil, fmt.Errorf("it answered %d %s; %s", resp.StatusCode, http.StatusText(resp.StatusCode), checkAddress)
	}
	// It is read whole before it is parsed, so that the timeout measures the provider, and not this process.
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxStatusBytes))
	var status Status
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return nil, fmt.Errorf("its answer is larger than the limit of %d MiB; %s", maxStatusBytes>>20, checkAddress)
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil || json.Unmarshal(body, &status) != nil || status.Provider == nil:
		return nil, errors.New("its answer is no provider's status; " + checkAddress)
	}
	return &status, nil
}
