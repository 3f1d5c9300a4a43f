package aws

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"joiner.dev/joiner/internal/sandbox/aws/iampolicy"
	"joiner.dev/joiner/internal/sandbox/aws/wire"
)

// Role is an IAM role. Its policies are JSON documents.
type Role struct {
	Name string
	// Path defaults to "/".
	Path               string
	Trust, Description string
	// Attached lists ARNs of Account.Policies.
	Attached []string
	// Inline holds policies by name.
	Inline map[string]string
	Tags   Tags
}

// Role returns the role of this name, or nil.
func (a *Account) Role(name string) *Role {
	return first(a.Roles, func(r *Role) bool { return r.Name == name })
}

// rolePolicy gathers what a role may do. A role that is gone, or a document that cannot be read, grants nothing.
func (a *Account) rolePolicy(role *Role) iampolicy.Policy {
	if role == nil {
		return nil
	}
	documents := slices.AppendSeq(each(role.Attached, func(arn string) string { return a.Policies[arn] }), maps.Values(role.Inline))
	var policy iampolicy.Policy
	for _, document := range documents {
		if parsed, err := iampolicy.Parse(document); err == nil {
			policy = append(policy, parsed...)
		}
	}
	return policy
}

func (c *Cloud) roleARN(role *Role) string {
	return c.arn("iam", "role"+cmp.Or(role.Path, "/")+role.Name)
}

// lastSegment returns the name at the end of an ARN.
func lastSegment(arn string) string { return arn[strings.LastIndex(arn, "/")+1:] }

func iamID(prefix, name string) string { return fmt.Sprintf("%s0%016X", prefix, stableHash(name)) }

func noSuchEntity(kind, name string) *wire.Error {
	return failWith(http.StatusNotFound, "NoSuchEntity", "The %s with name %s cannot be found.", kind, name)
}

// encodePolicy escapes a document as IAM does in replies.
func encodePolicy(document string) string {
	return strings.ReplaceAll(url.QueryEscape(document), "+", "%20")
}

// onRole is an action on the existing role that RoleName names.
func onRole(name string, handle func(*Cloud, *request, *Role) (doc, error)) action {
	return action{
		name: name,
		needs: on(func(c *Cloud, r *request) string {
			return c.roleARN(cmp.Or(c.account.Role(r.Text("RoleName")), &Role{Name: r.Text("RoleName")}))
		}),
		handle: func(c *Cloud, r *request) (doc, error) {
			role := c.account.Role(r.Text("RoleName"))
			if role == nil {
				return nil, noSuchEntity("role", r.Text("RoleName"))
			}
			return handle(c, r, role)
		},
	}
}

func roleActions() []action {
	return []action{
		onRole("iam:GetRole", func(c *Cloud, _ *request, role *Role) (doc, error) { return doc{"Role": c.roleDoc(role)}, nil }),
		onRole("iam:ListAttachedRolePolicies", (*Cloud).listAttachedPolicies),
		onRole("iam:ListRolePolicies", (*Cloud).listInlinePolicies),
		onRole("iam:GetRolePolicy", (*Cloud).getInlinePolicy),
		{name: "iam:ListRoles", handle: (*Cloud).listRoles},
		{name: "iam:GetPolicy", handle: (*Cloud).getManagedPolicy},
		{name: "iam:GetPolicyVersion", handle: (*Cloud).getManagedPolicy},
		{name: "iam:SimulatePrincipalPolicy", handle: (*Cloud).simulatePolicy, needs: on(func(_ *Cloud, r *request) string { return r.Text("PolicySourceArn") })},
	}
}

func (c *Cloud) roleDoc(role *Role) doc {
	return doc{
		"RoleName": role.Name, "RoleId": iamID("AROA", role.Name), "Path": cmp.Or(role.Path, "/"), "Arn": c.roleARN(role),
		"CreateDate": accountCreated, "AssumeRolePolicyDocument": encodePolicy(role.Trust), "Tags": role.Tags.iamDocs(),
		"Description": role.Description,
	}
}

// iamPage returns one page of an IAM list.
func iamPage[T any](c *Cloud, r *request, set string, items []T, key func(T) string, render func(T) doc) (doc, error) {
	shown, next, err := page(c, slices.Clone(items), key, r.Text("Marker"), cmp.Or(r.Int("MaxItems"), 100))
	return doc{set: each(shown, render), "IsTruncated": next != "", "Marker": next}, err
}

func (c *Cloud) listRoles(r *request) (doc, error) {
	roles := slices.DeleteFunc(slices.Clone(c.account.Roles), func(role *Role) bool {
		return !strings.HasPrefix(cmp.Or(role.Path, "/"), r.Text("PathPrefix"))
	})
	return iamPage(c, r, "Roles", roles, func(role *Role) string { return role.Name }, func(role *Role) doc {
		rendered := c.roleDoc(role)
		delete(rendered, "Tags") // IAM's lists leave tags out.
		return rendered
	})
}

func (c *Cloud) listAttachedPolicies(r *request, role *Role) (doc, error) {
	return iamPage(c, r, "AttachedPolicies", role.Attached, strings.Clone, func(arn string) doc {
		return doc{"PolicyArn": arn, "PolicyName": lastSegment(arn)}
	})
}

func (c *Cloud) listInlinePolicies(_ *request, role *Role) (doc, error) {
	return doc{"PolicyNames": slices.Sorted(maps.Keys(role.Inline)), "IsTruncated": false}, nil
}

func (c *Cloud) getInlinePolicy(r *request, role *Role) (doc, error) {
	name := r.Text("PolicyName")
	document, found := role.Inline[name]
	if !found {
		return nil, noSuchEntity("role policy", name)
	}
	return doc{"RoleName": role.Name, "PolicyName": name, "PolicyDocument": encodePolicy(document)}, nil
}

// getManagedPolicy serves GetPolicy and GetPolicyVersion: a policy here has one version.
func (c *Cloud) getManagedPolicy(r *request) (doc, error) {
	arn := r.Text("PolicyArn")
	document, found := c.account.Policies[arn]
	switch {
	case !found:
		return nil, noSuchEntity("policy", arn)
	case r.action == "iam:GetPolicy":
		return doc{"Policy": doc{"Arn": arn, "PolicyName": lastSegment(arn), "DefaultVersionId": "v1"}}, nil
	}
	return doc{"PolicyVersion": doc{"VersionId": "v1", "IsDefaultVersion": true, "Document": encodePolicy(document)}}, nil
}

func (c *Cloud) simulatePolicy(r *request) (doc, error) {
	name := lastSegment(r.Text("PolicySourceArn"))
	role := c.account.Role(name)
	if role == nil {
		return nil, noSuchEntity("role", name)
	}
	context := map[string][]string{}
	for _, entry := range r.List("ContextEntries") {
		context[entry.Text("ContextKeyName")] = entry.Texts("ContextKeyValues")
	}
	resources := r.Texts("ResourceArns")
	if len(resources) == 0 {
		resources = []string{"*"}
	}
	policy := c.account.rolePolicy(role)
	var results []doc
	for _, action := range r.Texts("ActionNames") {
		for _, resource := range resources {
			decision := policy.Decide(iampolicy.Request{Action: action, Resource: resource, Context: context})
			results = append(results, doc{"EvalActionName": action, "EvalResourceName": resource, "EvalDecision": string(decision)})
		}
	}
	return doc{"EvaluationResults": results, "IsTruncated": false}, nil
}
