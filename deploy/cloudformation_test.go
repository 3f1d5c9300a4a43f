package deploy_test

import "testing"

func TestCloudFormationTemplateLints(t *testing.T) {
	if findings := run(t, nil, "cfn-lint", "cloudformation/joiner.yaml"); findings != "" {
		t.Error(findings)
	}
}
