package simulator

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
)

// ControlPath is where a person changes the cloud while it runs. It is no part of the API.
const ControlPath = "/simulator/"

const controlHelp = `to change stock, PUT a number or unlimited to ` + StockPath + `/<type>/<location>
to publish a snapshot, POST x86:<labels> or arm:<labels> to ` + ControlPath + `snapshots
to withdraw one, DELETE ` + ControlPath + `snapshots/<id>
to add a Primary IP, POST <location>:<labels> to ` + ControlPath + `primary-ips
to power a server off, POST to ` + ControlPath + `servers/<name or id>/poweroff`

// command carries out a control request, and returns the status and the line to answer with.
type command func(r *http.Request, body string) (status int, answer string)

func (c *Cloud) newControl() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, run := range map[string]command{
		"PUT " + StockPath + "/{type}":                      c.putStock,
		"PUT " + StockPath + "/{type}/{location}":           c.putStock,
		"POST " + ControlPath + "snapshots":                 adding(c.AddSnapshotSpec),
		"DELETE " + ControlPath + "snapshots/{id}":          c.withdrawSnapshot,
		"POST " + ControlPath + "primary-ips":               adding(c.AddPrimaryIPSpec),
		"POST " + ControlPath + "servers/{server}/poweroff": c.powerOff,

		"/": func(*http.Request, string) (int, string) { return http.StatusNotFound, controlHelp },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var body []byte
			if r.Body != nil {
				body, _ = io.ReadAll(r.Body) // It reads from memory.
			}
			status, answer := run(r, strings.TrimSpace(string(body)))
			w.Header().Set("Content-Type", "text/plain")
			w.WriteHeader(status)
			fmt.Fprintln(w, answer)
		})
	}
	return mux
}

func adding(add func(spec string) (added string, err error)) command {
	return func(_ *http.Request, spec string) (int, string) {
		added, err := add(spec)
		if err != nil {
			return http.StatusBadRequest, err.Error()
		}
		return http.StatusCreated, added
	}
}

// AddSnapshotSpec adds a snapshot that is written like x86:123456 or arm:os=talos.
func (c *Cloud) AddSnapshotSpec(spec string) (added string, err error) {
	architecture, ref, _ := strings.Cut(spec, ":")
	architecture = strings.ToLower(strings.TrimSpace(architecture))
	id, idErr := strconv.ParseInt(ref, 10, 64)
	set, labelsErr := labels.ConvertSelectorToLabelsMap(ref)
	if architecture != x86 && architecture != arm || idErr != nil && labelsErr != nil || id < 0 {
		return "", errors.New("write it like x86:123456 or arm:os=talos")
	}
	return fmt.Sprint("published snapshot ", c.AddSnapshot(id, architecture, set)), nil
}

// AddPrimaryIPSpec adds an IPv4 Primary IP that is written like fsn1:role=egress.
func (c *Cloud) AddPrimaryIPSpec(spec string) (added string, err error) {
	defer c.enter()()
	where, text, _ := strings.Cut(spec, ":")
	location := findLocation(c.locations, strings.ToLower(strings.TrimSpace(where)))
	set, err := labels.ConvertSelectorToLabelsMap(text)
	if location == nil || err != nil {
		return "", errors.New("write a location that the simulator has and labels, like fsn1:role=egress")
	}
	ip := c.addPrimaryIP(PrimaryIP{Location: location.Name, Labels: set})
	return fmt.Sprintf("added Primary IP %s in %s", ip.IP, ip.Location), nil
}

func (c *Cloud) withdrawSnapshot(r *http.Request, _ string) (status int, answer string) {
	defer c.enter()()
	isSnapshot := func(i schema.Image) bool { return i.ID == pathID(r) && i.Type == snapshot }
	if find(c.images, isSnapshot) == nil {
		return http.StatusNotFound, "the simulator has no snapshot with that id"
	}
	c.removeImage(pathID(r))
	return http.StatusOK, fmt.Sprint("withdrew snapshot ", pathID(r))
}

func (c *Cloud) powerOff(r *http.Request, _ string) (status int, answer string) {
	defer c.enter()()
	ref := r.PathValue("server")
	s, found := lo.Find(c.servers, func(s *Server) bool {
		return strings.EqualFold(s.Name, ref) || strconv.FormatInt(s.ID, 10) == ref
	})
	if !found {
		return http.StatusNotFound, "the simulator has no server with that name or id"
	}
	if s.locks > 0 {
		return http.StatusConflict, fmt.Sprintf("%s is %s; try again when that has ended", s.Name, s.Status)
	}
	s.Status = Off
	return http.StatusOK, "powered off " + s.Name
}
