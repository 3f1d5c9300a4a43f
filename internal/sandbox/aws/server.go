package aws

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"joiner.dev/joiner/internal/sandbox/aws/wire"
)

const maxRequestBytes = 4 << 20

var (
	credentialScope = regexp.MustCompile(`Credential=([^/\s]+)/\d+/[^/]+/([^/]+)/aws4_request`)
	routeWildcard   = regexp.MustCompile(`\{(\w+)`)
)

// ServeHTTP serves every simulated service. The signature's scope says which one is meant.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	c.routes.ServeHTTP(w, r)
}

// serveCall answers one call. routed names the action if its REST route has already told.
func (c *Cloud) serveCall(w http.ResponseWriter, httpRequest *http.Request, routed string) {
	r, err := readRequest(httpRequest, routed)
	service, name, _ := strings.Cut(r.action, ":")
	reply := wire.Reply{Protocol: services[service], Action: name}
	var result doc
	var lost bool
	var observers []func(Call)
	var call Call
	c.locked(func() {
		reply.RequestID = c.newUUID()
		if err == nil {
			result, lost, err = c.perform(r)
			call, observers = c.record(r, err), c.ledger.observers
		}
	})
	for _, observe := range observers {
		observe(call)
	}
	switch {
	case lost:
		panic(http.ErrAbortHandler) // net/http's way to drop the connection.
	case err != nil:
		reply.WriteError(w, asWireError(err))
	default:
		reply.Write(w, result)
	}
}

// perform takes a call through AWS's stages: throttling, authorization, the dry run, the effect.
func (c *Cloud) perform(r *request) (result doc, lost bool, err error) {
	a, known := c.actions[r.action]
	if !known {
		return nil, false, fail("InvalidAction", "The action %s is not simulated.", r.action)
	}
	if lost, err = c.injectFault(r); err != nil {
		return nil, false, err
	}
	needed := []permission{{action: a.name, resource: "*"}}
	if a.needs != nil {
		if needed, err = a.needs(c, r); err != nil {
			return nil, lost, err
		}
	}
	if err := c.authorize(r, needed); err != nil {
		return nil, lost, err
	}
	if r.Bool("DryRun") {
		return nil, lost, failWith(http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
	}
	result, err = a.handle(c, r)
	return result, lost, err
}

// readRequest always returns a request, so that an error can be sent in the right protocol.
func readRequest(h *http.Request, routed string) (*request, error) {
	r := &request{ctx: h.Context(), host: h.Host}
	scope := credentialScope.FindStringSubmatch(h.Header.Get("Authorization") + " Credential=" + h.URL.Query().Get("X-Amz-Credential"))
	if scope == nil {
		return r, failWith(http.StatusForbidden, "MissingAuthenticationToken", "Request is missing Authentication Token")
	}
	service := scope[2]
	r.accessKey, r.action = scope[1], service+":"
	protocol, known := services[service]
	if !known {
		return r, fail("InvalidAction", "The service %s is not simulated.", service)
	}
	body, err := io.ReadAll(h.Body)
	if err != nil {
		return r, fail("InvalidInput", "The request could not be read: %v", err)
	}
	if protocol == wire.EC2 || protocol == wire.Query {
		values, err := url.ParseQuery(string(body) + "&" + h.URL.RawQuery)
		if err != nil {
			return r, fail("MalformedQueryString", "%v", err)
		}
		r.Params, r.action = wire.FromQuery(values), r.action+values.Get("Action")
		return r, nil
	}
	if r.Params, err = wire.FromJSON(body); err != nil {
		return r, fail("SerializationException", "%v", err)
	}
	switch _, target, _ := strings.Cut(h.Header.Get("X-Amz-Target"), "."); {
	case protocol == wire.JSON:
		r.action += target
	case routed == "":
		r.action += h.Method + " " + h.URL.Path
	default:
		r.action = routed
		r.Params = r.Over(wire.FromQuery(h.URL.Query()))
		for _, wildcard := range routeWildcard.FindAllStringSubmatch(h.Pattern, -1) {
			r.Set(wildcard[1], h.PathValue(wildcard[1]))
		}
	}
	return r, nil
}

func asWireError(err error) *wire.Error {
	if known, ok := errors.AsType[*wire.Error](err); ok {
		return known
	}
	return failWith(http.StatusInternalServerError, "InternalError", "%v", err)
}
