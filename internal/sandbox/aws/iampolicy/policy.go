// Package iampolicy evaluates IAM policy documents for the simulated AWS.
package iampolicy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"joiner.dev/joiner/internal/sandbox/aws/wire"
)

// Request is one action on one resource.
type Request struct {
	Action   string
	Resource string
	// Context holds the condition keys that are present, such as "aws:RequestTag/team".
	Context map[string][]string
}

// Decision is the outcome of an evaluation, named as by the IAM policy simulator.
type Decision string

// The decisions.
const (
	Allowed      Decision = "allowed"
	ImplicitDeny Decision = "implicitDeny"
	ExplicitDeny Decision = "explicitDeny"
)

// Policy is the statements of one or more documents.
type Policy []statement

type statement struct {
	Sid         string
	Effect      string
	Action      oneOrMany[scalar]
	NotAction   oneOrMany[scalar]
	Resource    oneOrMany[scalar]
	NotResource oneOrMany[scalar]
	Principal   json.RawMessage
	Condition   map[string]map[string]oneOrMany[scalar]
}

// oneOrMany is a list that may be written as its only member.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode((*[]T)(l))
}

// scalar is a string that may be written as a bare boolean or number.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// Parse reads JSON documents. It refuses whatever it could not evaluate.
func Parse(documents ...string) (Policy, error) {
	var policy Policy
	for n, text := range documents {
		var document struct{ Statement oneOrMany[statement] }
		if err := json.Unmarshal([]byte(text), &document); err != nil {
			return nil, fmt.Errorf("policy %d: %w", n+1, err)
		}
		if len(document.Statement) == 0 {
			return nil, fmt.Errorf("policy %d has no Statement", n+1)
		}
		for i, s := range document.Statement {
			if err := s.validate(); err != nil {
				return nil, fmt.Errorf("policy %d, statement %d: %w", n+1, i+1, err)
			}
		}
		policy = append(policy, document.Statement...)
	}
	return policy, nil
}

func (s statement) validate() error {
	switch {
	case s.Effect != "Allow" && s.Effect != "Deny":
		return fmt.Errorf("effect %q is neither Allow nor Deny", s.Effect)
	case len(s.Action)+len(s.NotAction) == 0:
		return errors.New("it has no Action")
	case len(s.Resource)+len(s.NotResource)+len(s.Principal) == 0:
		return errors.New("it has no Resource")
	}
	for name := range s.Condition {
		if _, known := parseOperator(name); !known {
			return fmt.Errorf("the condition operator %s is not simulated", name)
		}
	}
	return nil
}

// Decide applies IAM's rule: any Deny wins, and otherwise one Allow is needed.
func (p Policy) Decide(r Request) Decision {
	decision := ImplicitDeny
	for _, s := range p {
		if !s.coversAction(r.Action) || !covers(s.Resource, s.NotResource, r.Resource, wire.Match) || !s.conditionsHold(r.Context) {
			continue
		}
		if s.Effect == "Deny" {
			return ExplicitDeny
		}
		decision = Allowed
	}
	return decision
}

// Trusts reports whether a trust policy lets a service, such as ec2.amazonaws.com, assume the role.
func (p Policy) Trusts(service string) bool {
	trusted := false
	for _, s := range p {
		var principal struct{ Service oneOrMany[scalar] }
		if json.Unmarshal(s.Principal, &principal) != nil || !slices.Contains(principal.Service, scalar(service)) || !s.coversAction("sts:AssumeRole") {
			continue
		}
		if s.Effect == "Deny" {
			return false
		}
		trusted = true
	}
	return trusted
}

func (s statement) coversAction(action string) bool {
	return covers(s.Action, s.NotAction, action, func(pattern, text string) bool {
		return wire.Match(strings.ToLower(pattern), strings.ToLower(text))
	})
}

func covers(included, excluded []scalar, text string, match func(pattern, text string) bool) bool {
	fits := func(pattern scalar) bool { return match(string(pattern), text) }
	if len(excluded) > 0 {
		return !slices.ContainsFunc(excluded, fits)
	}
	return slices.ContainsFunc(included, fits)
}
