package awsauth_test

import (
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/internal/setup/awsauth"
)

const (
	role   = "arn:aws:iam::123456789012:role/"
	theirs = "# on call\n- rolearn: " + role + "admins\n  username: admin\n  groups:\n    - system:masters\n  note: kept\n"
)

func TestMergeAndRemoveKeepOthersEntries(t *testing.T) {
	configMap := &corev1.ConfigMap{Data: map[string]string{"mapRoles": theirs}}
	for _, mapping := range []awsauth.Mapping{awsauth.Node(role + "path/nodes"), {Principal: "012345678901"}} {
		for _, want := range []bool{true, false} {
			if changed, err := awsauth.Merge(configMap, mapping); err != nil || changed != want {
				t.Fatalf("merging %s: changed %t, %v", mapping.Principal, changed, err)
			}
		}
	}
	if text := configMap.Data["mapRoles"]; !strings.HasPrefix(text, theirs) || !strings.Contains(text, role+"nodes\n") {
		t.Errorf("mapRoles is\n%s", text)
	}
	if text := configMap.Data["mapAccounts"]; text != "- \"012345678901\"\n" {
		t.Errorf("mapAccounts is %q", text)
	}
	if err := awsauth.RemoveAdded(configMap); err != nil || configMap.Data["mapRoles"] != theirs {
		t.Errorf("after removal (%v), mapRoles is\n%s", err, configMap.Data["mapRoles"])
	}
}

func TestMergeOnlyWidensAnotherOwnersEntry(t *testing.T) {
	configMap := &corev1.ConfigMap{Data: map[string]string{"mapRoles": theirs}}
	if _, err := awsauth.Merge(configMap, awsauth.Mapping{Principal: role + "admins", Groups: []string{"auditors"}}); err != nil {
		t.Fatal(err)
	}
	mappings, err := awsauth.Mappings(configMap)
	if err != nil || len(mappings) != 1 || strings.Join(mappings[0].Groups, " ") != "system:masters auditors" || len(awsauth.Added(configMap)) > 0 {
		t.Errorf("got %v, %v", mappings, err)
	}
}

func TestMergeRefusesWhatItMightDamage(t *testing.T) {
	for _, text := range []string{"- rolearn: [", "rolearn: a", "- a\n", theirs + "---\n" + theirs, theirs} {
		configMap := &corev1.ConfigMap{Data: map[string]string{"mapRoles": text}}
		before := maps.Clone(configMap.Data)
		if _, err := awsauth.Merge(configMap, awsauth.Node(role+"admins")); err == nil || !maps.Equal(before, configMap.Data) {
			t.Errorf("%q: got %v and %v", text, err, configMap.Data)
		}
	}
}
