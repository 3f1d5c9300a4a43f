package hosts

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/api/joiner/v1alpha1"
	"joiner.dev/joiner/internal/provider"
)

const (
	requestVersion = 1
	// requestLifetime is how long a request can win its host. After twice as long, no attempt is still in flight.
	requestLifetime = time.Minute

	providerIDPrefix = "joiner://"
)

// request names one host at one serial number. Winning raises that number, so however often
// and by whomever the request is replayed, it wins once at most.
type request struct {
	Version  int       `json:"version"`
	Host     string    `json:"host"`
	UID      types.UID `json:"uid"`
	Serial   int64     `json:"serial"`
	Token    string    `json:"token"`
	Prepared time.Time `json:"prepared"`
}

func parseRequest(text provider.Request) (request, error) {
	var r request
	err := json.Unmarshal([]byte(text), &r)
	switch {
	case r.Version > requestVersion:
		return r, fmt.Errorf("the launch request has version %d, and this Joiner reads version %d", r.Version, requestVersion)
	case err != nil || r.Host == "" || r.Token == "":
		return r, fmt.Errorf("%q is not a launch request for a host", text)
	}
	return r, nil
}

// providerID differs for each launch, so that a late Terminate cannot hit the host's next node.
func (r request) providerID() string { return providerIDPrefix + r.Host + "/" + r.Token }

// untouched reports whether the host has stayed in stock since the request was made.
func (r request) untouched(h *v1alpha1.Host) bool {
	return h != nil && h.UID == r.UID && h.Status.Serial == r.Serial && inStock(h)
}

func (r request) canWin(h *v1alpha1.Host) bool {
	return r.untouched(h) && time.Since(r.Prepared) < requestLifetime
}

// hostOf returns the host's name in a provider ID of ours.
func hostOf(providerID string) (string, bool) {
	rest, ours := strings.CutPrefix(providerID, providerIDPrefix)
	name, _, complete := strings.Cut(rest, "/")
	return name, ours && complete && name != ""
}

func serves(h *v1alpha1.Host, providerID string) bool {
	return h != nil && h.Status.Claim != nil && h.Status.Claim.ProviderID == providerID
}
