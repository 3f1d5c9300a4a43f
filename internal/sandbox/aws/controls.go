package aws

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// registerControls serves the cloud's switches under /_sandbox/, for people and for shell scripts.
func (c *Cloud) registerControls() {
	for route, control := range map[string]func(*http.Request) (any, error){
		"GET /_sandbox/instances":       func(*http.Request) (any, error) { return c.Instances(), nil },
		"GET /_sandbox/calls":           func(*http.Request) (any, error) { return c.Calls(), nil },
		"POST /_sandbox/release-images": func(*http.Request) (any, error) { c.ReleaseImages(); return nil, nil },
		"POST /_sandbox/interrupt": func(r *http.Request) (any, error) {
			return nil, c.Interrupt(r.FormValue("instance"), Interruption(r.FormValue("kind")))
		},
		"POST /_sandbox/message":  c.messageControl,
		"POST /_sandbox/faults":   c.faultsControl,
		"POST /_sandbox/capacity": c.capacityControl,
	} {
		// A web page must not be able to work the switches through its visitor's browser.
		c.routes.Handle(route, http.NewCrossOriginProtection().Handler(serveControl(control)))
	}
}

func serveControl(control func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch result, err := control(r); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case result == nil:
			w.WriteHeader(http.StatusNoContent)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(result) // A caller that has hung up cannot be told.
		}
	}
}

func (c *Cloud) messageControl(r *http.Request) (any, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil || len(body) == 0 {
		return nil, errors.New("send the message as the request's body")
	}
	c.SendMessage(string(body))
	return nil, nil
}

func (c *Cloud) faultsControl(r *http.Request) (any, error) {
	var request struct {
		Faults
		Consistency metav1.Duration `json:"consistency"` // Written as "2s", not in nanoseconds.
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return nil, fmt.Errorf("reading the faults: %w", err)
	}
	request.Faults.Consistency = request.Consistency.Duration
	c.SetFaults(request.Faults)
	return nil, nil
}

func (c *Cloud) capacityControl(r *http.Request) (any, error) {
	count, err := strconv.Atoi(r.FormValue("count"))
	if err != nil {
		return nil, fmt.Errorf("count is %q: give a number of instances, or -1 for no limit", r.FormValue("count"))
	}
	c.SetCapacity(Pool{r.FormValue("type"), r.FormValue("zone"), r.FormValue("capacityType")}, count)
	return nil, nil
}
