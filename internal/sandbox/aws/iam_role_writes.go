package aws

import (
	"net/http"
	"slices"
	"strings"

	"joiner.dev/joiner/internal/sandbox/aws/iampolicy"
)

// inlineLimit is how many characters a role's inline policies may have together, white space aside.
const inlineLimit = 10240

func roleWriteActions() []action {
	edit := func(name string, change func(*request, *Role)) action {
		return onRole(name, func(_ *Cloud, r *request, role *Role) (doc, error) {
			change(r, role)
			r.touch(role.Name)
			return nil, nil
		})
	}
	return []action{
		{name: "iam:CreateRole", handle: (*Cloud).createRole},
		{name: "iam:CreateServiceLinkedRole", handle: (*Cloud).createSpotRole},
		onRole("iam:DeleteRole", (*Cloud).deleteRole),
		onRole("iam:AttachRolePolicy", (*Cloud).attachPolicy),
		onRole("iam:PutRolePolicy", (*Cloud).putInlinePolicy),
		edit("iam:DetachRolePolicy", func(r *request, role *Role) { role.Attached = without(role.Attached, r.Text("PolicyArn")) }),
		edit("iam:DeleteRolePolicy", func(r *request, role *Role) { delete(role.Inline, r.Text("PolicyName")) }),
		edit("iam:UpdateAssumeRolePolicy", func(r *request, role *Role) { role.Trust = r.Text("PolicyDocument") }),
		edit("iam:TagRole", func(r *request, role *Role) { role.Tags = role.Tags.with(readTags(r.List("Tags"))) }),
	}
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

func (c *Cloud) createRole(r *request) (doc, error) {
	role := &Role{
		Name: r.Text("RoleName"), Path: r.Text("Path"), Trust: r.Text("AssumeRolePolicyDocument"),
		Description: r.Text("Description"), Tags: readTags(r.List("Tags")),
	}
	if len(role.Name) > 64 {
		return nil, fail("ValidationError", "roleName must have length less than or equal to 64")
	}
	if c.account.Role(role.Name) != nil {
		return nil, failWith(http.StatusConflict, "EntityAlreadyExists", "Role with name %s already exists.", role.Name)
	}
	c.account.Roles = append(c.account.Roles, role)
	r.touch(role.Name)
	return doc{"Role": c.roleDoc(role)}, nil
}

func (c *Cloud) createSpotRole(r *request) (doc, error) {
	role := &Role{Name: "AWSServiceRoleForEC2Spot", Path: "/aws-service-role/spot.amazonaws.com/"}
	if r.Text("AWSServiceName") != "spot.amazonaws.com" || c.account.Role(role.Name) != nil {
		return nil, fail("InvalidInput", "The role for %s has been taken in this account, or is not simulated.", r.Text("AWSServiceName"))
	}
	c.account.Roles = append(c.account.Roles, role)
	r.touch(role.Name)
	return doc{"Role": c.roleDoc(role)}, nil
}

func (c *Cloud) deleteRole(r *request, role *Role) (doc, error) {
	inProfile := first(c.account.InstanceProfiles, func(p *InstanceProfile) bool { return p.Role == role.Name }) != nil
	if inProfile || len(role.Attached)+len(role.Inline) > 0 {
		return nil, failWith(http.StatusConflict, "DeleteConflict", "Cannot delete entity, must remove its policies and instance profiles first.")
	}
	c.account.Roles = without(c.account.Roles, role)
	r.touch(role.Name)
	return nil, nil
}

// attachPolicy takes any of AWS's own policies. One that the account's table lacks grants nothing.
func (c *Cloud) attachPolicy(r *request, role *Role) (doc, error) {
	arn := r.Text("PolicyArn")
	if _, known := c.account.Policies[arn]; !known && !strings.Contains(arn, ":iam::aws:policy/") {
		return nil, failWith(http.StatusNotFound, "NoSuchEntity", "Policy %s does not exist or is not attachable.", arn)
	}
	role.Attached = append(without(role.Attached, arn), arn)
	r.touch(role.Name)
	return nil, nil
}

func (c *Cloud) putInlinePolicy(r *request, role *Role) (doc, error) {
	if _, err := iampolicy.Parse(r.Text("PolicyDocument")); err != nil {
		return nil, fail("MalformedPolicyDocument", "%v", err)
	}
	policies, size := Tags(role.Inline).with(Tags{r.Text("PolicyName"): r.Text("PolicyDocument")}), 0
	for _, document := range policies {
		size += len(strings.Join(strings.Fields(document), ""))
	}
	if size > inlineLimit {
		return nil, failWith(http.StatusConflict, "LimitExceeded", "Maximum policy size of %d bytes exceeded for role %s", inlineLimit, role.Name)
	}
	role.Inline = policies
	r.touch(role.Name)
	return nil, nil
}

// OIDCProvider lets IAM trust an issuer's tokens.
type OIDCProvider struct {
	// Issuer is the URL without https://.
	Issuer    string
	ClientIDs []string
	Tags      Tags
}

func (c *Cloud) providerARN(p *OIDCProvider) string { return c.arn("iam", "oidc-provider/"+p.Issuer) }

func providerActions() []action {
	onProvider := func(name string, handle func(*Cloud, *request, *OIDCProvider) doc) action {
		return action{name: name, handle: func(c *Cloud, r *request) (doc, error) {
			arn := r.Text("OpenIDConnectProviderArn")
			if p := first(c.account.OIDCProviders, func(p *OIDCProvider) bool { return c.providerARN(p) == arn }); p != nil {
				return handle(c, r, p), nil
			}
			return nil, noSuchEntity("OpenID Connect provider", arn)
		}}
	}
	describe := func(_ *Cloud, _ *request, p *OIDCProvider) doc {
		return doc{"Url": p.Issuer, "ClientIDList": slices.Clone(p.ClientIDs), "Tags": p.Tags.iamDocs()}
	}
	return []action{
		{name: "iam:CreateOpenIDConnectProvider", handle: (*Cloud).createProvider},
		{name: "iam:ListOpenIDConnectProviders", handle: func(c *Cloud, _ *request) (doc, error) {
			return doc{"OpenIDConnectProviderList": each(c.account.OIDCProviders, func(p *OIDCProvider) doc { return doc{"Arn": c.providerARN(p)} })}, nil
		}},
		onProvider("iam:GetOpenIDConnectProvider", describe),
		onProvider("iam:ListOpenIDConnectProviderTags", describe),
		onProvider("iam:DeleteOpenIDConnectProvider", func(c *Cloud, r *request, p *OIDCProvider) doc {
			c.account.OIDCProviders = without(c.account.OIDCProviders, p)
			r.touch(p.Issuer)
			return nil
		}),
	}
}

func (c *Cloud) createProvider(r *request) (doc, error) {
	issuer, secure := strings.CutPrefix(r.Text("Url"), "https://")
	if !secure {
		return nil, fail("InvalidInput", "The URL must begin with https://.")
	}
	if first(c.account.OIDCProviders, func(p *OIDCProvider) bool { return p.Issuer == issuer }) != nil {
		return nil, failWith(http.StatusConflict, "EntityAlreadyExists", "Provider with url %s already exists.", r.Text("Url"))
	}
	p := &OIDCProvider{Issuer: issuer, ClientIDs: r.Texts("ClientIDList"), Tags: readTags(r.List("Tags"))}
	c.account.OIDCProviders = append(c.account.OIDCProviders, p)
	r.touch(issuer)
	return doc{"OpenIDConnectProviderArn": c.providerARN(p)}, nil
}
