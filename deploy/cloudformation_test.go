package deploy_test

import "testing"

func TestCloudFormationTemplateLints(t *testing.T) {
	// The launcher in conda-forge's package names a module that cfn-lint no longer has.
	const cfnLint = "import sys; from cfnlint.runner import main; sys.exit(main())"
	if findings := run(t, nil, "python", "-c", cfnLint, "cloudformation/joiner.yaml"); findings != "" {
		t.Error(findings)
	}
}
