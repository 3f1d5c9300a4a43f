package iampolicy_test

import (
	"fmt"
	"strings"
	"testing"

	"joiner.dev/joiner/internal/sandbox/aws/iampolicy"
)

func TestConditions(t *testing.T) {
	request := iampolicy.Request{Action: "ec2:CreateTags", Resource: "x", Context: map[string][]string{"one": {"a"}, "many": {"a", "b"}}}
	for condition, want := range map[string]bool{
		`"StringEquals": {"ONE": "a"}`:                         true,
		`"StringEquals": {"one": "A"}`:                         false,
		`"StringEquals": {"one": "a", "absent": "a"}`:          false,
		`"StringEqualsIfExists": {"absent": "a"}`:              true,
		`"StringEqualsIfExists": {"one": "b"}`:                 false,
		`"StringNotEquals": {"absent": "a"}`:                   true,
		`"StringNotEquals": {"one": ["a", "b"]}`:               false,
		`"StringLike": {"one": "*"}`:                           true,
		`"StringLike": {"absent": "*"}`:                        false,
		`"ForAllValues:StringEquals": {"many": ["a"]}`:         false,
		`"ForAllValues:StringEquals": {"many": ["a","b","c"]}`: true,
		`"ForAllValues:StringEquals": {"absent": ["a"]}`:       true,
		`"ForAnyValue:StringEquals": {"many": ["b"]}`:          true,
		`"ForAnyValue:StringNotEquals": {"absent": ["b"]}`:     false,
		`"Null": {"absent": true}, "StringLike": {"one": "?"}`: true,
		`"Null": {"one": "true"}`:                              false,
	} {
		policy, err := iampolicy.Parse(fmt.Sprintf(`{"Statement": {"Effect": "Allow", "Action": "EC2:Create*", "Resource": "*", "Condition": {%s}}}`, condition))
		if err != nil {
			t.Fatal(err)
		}
		if got := policy.Decide(request) == iampolicy.Allowed; got != want {
			t.Errorf("%s: allowed is %v, want %v", condition, got, want)
		}
	}
}

func TestDenyWins(t *testing.T) {
	policy, err := iampolicy.Parse(
		`{"Statement": {"Effect": "Deny", "NotAction": "sqs:*", "Resource": "secret/*"}}`,
		`{"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}}`)
	if err != nil {
		t.Fatal(err)
	}
	for call, want := range map[[2]string]iampolicy.Decision{
		{"ssm:Get", "secret/a"}: iampolicy.ExplicitDeny, {"ssm:Get", "open/a"}: iampolicy.Allowed, {"sqs:Get", "secret/a"}: iampolicy.Allowed,
	} {
		if got := policy.Decide(iampolicy.Request{Action: call[0], Resource: call[1]}); got != want {
			t.Errorf("%v: got %s, want %s", call, got, want)
		}
	}
}

func TestWhatCannotBeEvaluatedIsRefused(t *testing.T) {
	for statement, want := range map[string]string{
		`"Effect": "allow", "Action": "*", "Resource": "*"`:                                    "neither Allow nor Deny",
		`"Effect": "Allow", "Action": "*"`:                                                     "no Resource",
		`"Effect": "Allow", "Action": "*", "Resource": "*", "Conditions": {}`:                  "unknown field",
		`"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {"DateLessThan": {}}`: "DateLessThan is not simulated",
	} {
		if _, err := iampolicy.Parse(`{"Statement": [{` + statement + `}]}`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", statement, err, want)
		}
	}
}
