package simulator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"
)

// BasePath is what an endpoint's URL ends in.
const BasePath = "/v1"

// apiError is a refusal, in the API's own form.
type apiError struct {
	status        int
	code, message string
	details       object
}

func refuse(status int, code, message string) *apiError {
	return &apiError{status: status, code: code, message: message}
}

func invalid(field, message string) *apiError {
	details := object{"fields": []object{{"name": field, "messages": []string{message}}}}
	return &apiError{http.StatusUnprocessableEntity, "invalid_input", "invalid input in field '" + field + "'", details}
}

func notFound(what string) *apiError {
	return refuse(http.StatusNotFound, "not_found", what+" not found")
}

func (e *apiError) write(w http.ResponseWriter) {
	if e.code == "" {
		http.Error(w, cmp.Or(e.message, http.StatusText(e.status)), e.status)
		return
	}
	message := cmp.Or(e.message, "simulated fault")
	writeJSON(w, e.status, object{"error": object{"code": e.code, "message": message, "details": filled(e.details)}})
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It writes plain structs to memory.
}

// handler answers a request to the API, under the lock.
type handler func(*http.Request) (object, *apiError)

func (c *Cloud) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	for route, handle := range map[string]handler{
		"GET /servers":                       c.listServers,
		"POST /servers":                      withBody(c.createServer),
		"GET /servers/{id}":                  c.withServer(c.getServer),
		"PUT /servers/{id}":                  c.withServer(c.updateServer),
		"DELETE /servers/{id}":               c.withServer(c.deleteServer),
		"GET /servers/{id}/actions":          c.withServer(c.listServerActions),
		"POST /servers/{id}/actions/poweron": c.withServer(c.powerOn),

		"POST /servers/{id}/actions/attach_to_network": c.withServer(c.attachToNetwork),

		"POST /firewalls/{id}/actions/apply_to_resources":    withBody(c.applyFirewall),
		"POST /firewalls/{id}/actions/remove_from_resources": withBody(c.removeFirewall),
		"GET /firewalls/actions":                             c.listFirewallActions,

		"GET /actions":          c.listActions,
		"GET /images":           c.listImages,
		"GET /images/{id}":      c.getImage,
		"GET /firewalls":        c.listFirewalls,
		"GET /primary_ips":      c.listPrimaryIPs,
		"GET /networks":         c.listNetworks,
		"GET /ssh_keys":         c.listSSHKeys,
		"GET /placement_groups": c.listPlacementGroups,
		"GET /server_types":     c.listServerTypes,
		"GET /locations":        c.listLocations,
		"GET /pricing":          c.getPricing,

		"POST /firewalls":          withBody(c.createFirewall),
		"POST /networks":           withBody(c.createNetwork),
		"POST /primary_ips":        withBody(c.createPrimaryIP),
		"DELETE /firewalls/{id}":   c.deleteFirewall,
		"DELETE /networks/{id}":    c.deleteNetwork,
		"DELETE /primary_ips/{id}": c.deletePrimaryIP,
		"GET /volumes":             listNone("volumes"),
		"GET /load_balancers":      listNone("load_balancers"),
		"GET /floating_ips":        listNone("floating_ips"),
	} {
		method, path, _ := strings.Cut(route, " ")
		mux.HandleFunc(method+" "+BasePath+path, func(w http.ResponseWriter, r *http.Request) {
			switch body, err := handle(r); {
			case err != nil:
				err.write(w)
			case method == http.MethodPost:
				writeJSON(w, http.StatusCreated, body)
			default:
				writeJSON(w, http.StatusOK, body)
			}
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		err := notFound("route")
		if strings.HasPrefix(r.URL.Path, BasePath+"/") {
			err.message = "the simulator does not serve this route"
		}
		err.write(w)
	})
	return mux
}

// RoundTrip answers a request in memory, whatever host it names.
func (c *Cloud) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	answer, fault := c.answer(r.Clone(r.Context()))
	if err := c.delay(r.Context(), fault); err != nil {
		return nil, err
	}
	resp := answer.Result()
	resp.Request = r
	return resp, nil
}

// ServeHTTP answers a request on a real connection.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The body is read first, so that a slow client cannot hold the lock.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
	if err != nil {
		refuse(http.StatusBadRequest, "json_error", err.Error()).write(w)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	answer, fault := c.answer(r)
	if c.delay(r.Context(), fault) != nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // A client that has left needs no answer.
}

// delay waits as the network would. Its error means that no answer arrives.
func (c *Cloud) delay(ctx context.Context, fault *Fault) error {
	var arrival <-chan time.Time
	if fault == nil || !fault.Hang {
		arrival = time.After(c.opts.Latency)
	}
	select {
	case <-arrival:
	case <-ctx.Done():
		return ctx.Err()
	}
	if fault != nil && fault.Drop {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func (c *Cloud) answer(r *http.Request) (*httptest.ResponseRecorder, *Fault) {
	w := httptest.NewRecorder()
	if strings.HasPrefix(r.URL.Path, ControlPath) { // It is no part of the API, so nothing below applies.
		c.control.ServeHTTP(w, r)
		return w, nil
	}
	defer c.enter()()
	_, pattern := c.routes.Handler(r)
	route := strings.Replace(pattern, BasePath, "", 1)
	c.requests[route]++

	if err := c.admit(w.Header(), r); err != nil {
		err.write(w)
		return w, nil
	}
	fault := c.takeFault(route)
	if fault == nil {
		c.routes.ServeHTTP(w, r)
		return w, nil
	}
	if fault.Applied {
		c.routes.ServeHTTP(httptest.NewRecorder(), r)
	}
	refuse(cmp.Or(fault.Status, http.StatusInternalServerError), fault.Code, fault.Message).write(w)
	return w, fault
}

// admit checks the token and the rate limit.
func (c *Cloud) admit(header http.Header, r *http.Request) *apiError {
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok || token == "" || c.tokens != nil && c.tokens[token] == 0 {
		return refuse(http.StatusUnauthorized, "unauthorized", "unable to authenticate")
	}
	allowed, left := c.budget.Allow(), c.budget.Tokens()
	untilFull := time.Duration((1 - left/float64(c.opts.RateLimit)) * float64(time.Hour))
	header.Set("RateLimit-Limit", strconv.Itoa(c.opts.RateLimit))
	header.Set("RateLimit-Remaining", strconv.Itoa(int(left)))
	header.Set("RateLimit-Reset", strconv.FormatInt(time.Now().Add(untilFull).Unix(), 10))
	switch {
	case !allowed:
		return refuse(http.StatusTooManyRequests, "rate_limit_exceeded",
			fmt.Sprintf("Limit of '%d' requests per hour for token '%.32s' reached.", c.opts.RateLimit, token))
	case c.tokens[token] == ReadOnly && r.Method != http.MethodGet:
		return refuse(http.StatusForbidden, "forbidden", "the token is read-only")
	}
	return nil
}

func decodeBody[T any](r *http.Request) (body T, err *apiError) {
	if r.Body == nil || json.NewDecoder(r.Body).Decode(&body) != nil {
		return body, refuse(http.StatusBadRequest, "json_error", "invalid JSON")
	}
	return body, nil
}

func withBody[T any](handle func(*http.Request, T) (object, *apiError)) handler {
	return func(r *http.Request) (object, *apiError) {
		body, err := decodeBody[T](r)
		if err != nil {
			return nil, err
		}
		return handle(r, body)
	}
}

func pathID(r *http.Request) int64 {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // Nothing has the id 0.
	return id
}
