package hetznerapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/hetznerautoscaler/hetzner-autoscaler/internal/config"
)

// Class sorts errors by what can be done about them.
type Class int

// The classes. Only after Unclear may a refused write have happened all the same.
const (
	// Other is a failed action without a known cause, or no API error at all.
	Other Class = iota
	// Unclear is a 5xx, a lost connection or an unreadable answer.
	Unclear
	// Busy is a lock, a conflict or maintenance.
	Busy
	RateLimited
	OutOfStock
	Quota
	PlacementGroupFull
	NetworkFull
	// AddressTaken is a Primary IP that the create cannot have.
	AddressTaken
	// Denied is a token that is unknown, read-only or out of its scope.
	Denied
	// Invalid is a request that the API will refuse however often it is sent.
	Invalid
	NameTaken
	// NotFound is Hetzner's word that there is no such thing. Any other 404 is Invalid: a proxy
	// says the same of a route that it lacks, and of a server that it hides.
	NotFound
	Protected
)

// Transient reports whether sending the same request again can help.
func (c Class) Transient() bool { return c == Unclear || c == Busy || c == RateLimited }

// Error is a failed request or action. Its text is short, and safe to log.
type Error struct {
	Class Class
	text  string
	// cause may quote secrets. It is in a closure, and there is no Unwrap, so that nothing prints it.
	cause func() error
}

func newError(class Class, text string, cause error) *Error {
	return &Error{Class: class, text: text, cause: func() error { return cause }}
}

func (e *Error) Error() string { return e.text }

// Is lets errors.Is see the cause.
func (e *Error) Is(target error) bool { return e.cause != nil && errors.Is(e.cause(), target) }

// As lets errors.As see the cause. Use what it finds for its code, and do not log it.
func (e *Error) As(target any) bool { return e.cause != nil && errors.As(e.cause(), target) }

// ClassOf returns the class of the Error in err's chain.
func ClassOf(err error) Class {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Class
	}
	return Other
}

// hcloud-go has no name for this code.
const errorCodePlacementGroupFull hcloud.ErrorCode = "placement_group_member_limit_reached"

var classByCode = map[hcloud.ErrorCode]Class{
	hcloud.ErrorCodeResourceUnavailable:   OutOfStock,
	hcloud.ErrorCodePlacementError:        OutOfStock,
	hcloud.ErrorCodeResourceLimitExceeded: Quota,
	errorCodePlacementGroupFull:           PlacementGroupFull,
	hcloud.ErrorCodeNoSubnetAvailable:     NetworkFull,
	hcloud.ErrorCodeIPNotAvailable:        NetworkFull,
	hcloud.ErrorCodeUniquenessError:       NameTaken,
	hcloud.ErrorCodeConflict:              Busy,
	hcloud.ErrorCodeLocked:                Busy,
	hcloud.ErrorCodeMaintenance:           Busy,
	hcloud.ErrorCodeServiceError:          Unclear,
	hcloud.ErrorCodeNotFound:              NotFound,
	hcloud.ErrorCodeProtected:             Protected,

	hcloud.ErrorCodePrimaryIPAssigned:           AddressTaken,
	hcloud.ErrorCodePrimaryIPAlreadyAssigned:    AddressTaken,
	hcloud.ErrorCodePrimaryIPDatacenterMismatch: AddressTaken,
}

// classOfCode also knows the stock-out that hides behind a general code.
func classOfCode(code hcloud.ErrorCode, text string) Class {
	if code == hcloud.ErrorCodeInvalidInput && strings.Contains(text, "unsupported location for server type") {
		return OutOfStock
	}
	return classByCode[code]
}

// classOfStatus serves codes without a class, and a proxy's errors, which have no code.
func classOfStatus(status int) Class {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return Denied
	case http.StatusTooManyRequests:
		return RateLimited
	case http.StatusConflict, http.StatusLocked:
		return Busy
	case http.StatusRequestTimeout:
		return Unclear
	}
	if status >= http.StatusMultipleChoices && status < http.StatusInternalServerError {
		return Invalid
	}
	return Unclear
}

func classify(err error, status int, token config.Secret) *Error {
	e := newError(Other, clip(err.Error()), err)
	if apiErr, ok := errors.AsType[hcloud.Error](err); ok {
		e.text += clip(details(apiErr))
		e.Class = classOfCode(apiErr.Code, e.text)
	} else if status == http.StatusNotFound {
		e.text += "; Hetzner does not answer like this, so check " + config.EnvEndpoint + " and any proxy behind it"
	}
	if e.Class == Other {
		e.Class = classOfStatus(status)
	}
	if e.Class == Denied {
		e.text += "; check that the API token is valid and may read and write"
	}
	e.redact(token)
	return e
}

// details names the fields or limits at fault, which hcloud-go's message omits.
func details(apiErr hcloud.Error) string {
	var body struct {
		Error struct {
			Details struct {
				Limits []struct{ Name string }
				Fields []struct {
					Name     string
					Messages []string
				}
			}
		}
	}
	if resp := apiErr.Response(); resp == nil || json.NewDecoder(resp.Body).Decode(&body) != nil {
		return ""
	}
	var text strings.Builder
	for _, limit := range body.Error.Details.Limits {
		fmt.Fprintf(&text, "; ask Hetzner to raise the limit %s", limit.Name)
	}
	for _, field := range body.Error.Details.Fields {
		fmt.Fprintf(&text, "; field %s", field.Name)
		if field.Name != "user_data" && len(field.Messages) > 0 {
			fmt.Fprintf(&text, ": %s", strings.Join(field.Messages, ", "))
		}
	}
	return text.String()
}

func actionError(action *hcloud.Action) *Error {
	cause := action.Error()
	class := classOfCode(hcloud.ErrorCode(action.ErrorCode), action.ErrorMessage)
	if class.Transient() {
		class = Other // The action has ended, whatever its code would mean for a request.
	}
	text := clip(fmt.Sprintf("action %s failed: %v", action.Command, cause))
	return newError(class, text, cause)
}
