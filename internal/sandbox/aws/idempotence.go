package aws

import (
	"crypto/sha256"
	"strings"
	"unicode"
)

const maxClientToken = 64

// replay is what EC2 remembers of a call that carried a client token. It never forgets one.
type replay struct {
	parameters [sha256.Size]byte
	result     doc
}

// idempotent applies the rules of ClientToken: a repeat has no effect and gets the first reply, even
// one that lists only errors, and a repeat with other parameters is refused.
func idempotent(handle func(*Cloud, *request) (doc, error)) func(*Cloud, *request) (doc, error) {
	return func(c *Cloud, r *request) (doc, error) {
		token := r.Text("ClientToken")
		if token == "" {
			return handle(c, r)
		}
		if len(token) > maxClientToken || strings.ContainsFunc(token, func(r rune) bool { return r > unicode.MaxASCII }) {
			return nil, fail("InvalidParameterValue", "The client token must be at most %d ASCII characters.", maxClientToken)
		}
		key, parameters := r.action+" "+token, sha256.Sum256([]byte(r.Canonical()))
		if earlier, repeated := c.replays[key]; repeated {
			if earlier.parameters != parameters {
				return nil, fail("IdempotentParameterMismatch", "The client token '%s' was already used with other parameters.", token)
			}
			return earlier.result, nil
		}
		result, err := handle(c, r)
		if err == nil {
			c.replays[key] = replay{parameters, result}
		}
		return result, err
	}
}
