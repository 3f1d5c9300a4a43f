package aws

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

var validProfileName = regexp.MustCompile(`^[\w+=,.@-]{1,128}$`)

// InstanceProfile carries at most one role to instances.
type InstanceProfile struct {
	Name string
	// Path defaults to "/".
	Path string
	// Role is a role's name, or "".
	Role string
	Tags Tags

	created time.Time
	// usableAt is when EC2 gets to know of the profile. IAM itself shows it at once.
	usableAt time.Time
}

// InstanceProfile returns the profile of this name, or nil.
func (a *Account) InstanceProfile(name string) *InstanceProfile {
	return first(a.InstanceProfiles, func(p *InstanceProfile) bool { return p.Name == name })
}

func (a *Account) roleOfProfile(name string) *Role {
	if profile := a.InstanceProfile(name); profile != nil {
		return a.Role(profile.Role)
	}
	return nil
}

func (c *Cloud) profileARN(p *InstanceProfile) string {
	return c.arn("iam", "instance-profile"+cmp.Or(p.Path, "/")+p.Name)
}

func instanceProfileActions() []action {
	return []action{
		{name: "iam:CreateInstanceProfile", handle: (*Cloud).createProfile, needs: (*Cloud).profileNeeds},
		{name: "iam:ListInstanceProfiles", handle: (*Cloud).listProfiles},
		onRole("iam:ListInstanceProfilesForRole", func(c *Cloud, r *request, _ *Role) (doc, error) { return c.listProfiles(r) }),
		onProfile("iam:GetInstanceProfile", func(c *Cloud, _ *request, p *InstanceProfile) (doc, error) {
			return doc{"InstanceProfile": c.profileDoc(p)}, nil
		}),
		onProfile("iam:TagInstanceProfile", (*Cloud).tagProfile),
		onProfile("iam:AddRoleToInstanceProfile", (*Cloud).addRoleToProfile),
		onProfile("iam:RemoveRoleFromInstanceProfile", (*Cloud).removeRoleFromProfile),
		onProfile("iam:DeleteInstanceProfile", (*Cloud).deleteProfile),
	}
}

// onProfile is an action on the existing profile that InstanceProfileName names.
func onProfile(name string, handle func(*Cloud, *request, *InstanceProfile) (doc, error)) action {
	return action{name: name, needs: (*Cloud).profileNeeds, handle: func(c *Cloud, r *request) (doc, error) {
		profile := c.account.InstanceProfile(r.Text("InstanceProfileName"))
		if profile == nil {
			return nil, noSuchEntity("instance profile", r.Text("InstanceProfileName"))
		}
		result, err := handle(c, r, profile)
		if err == nil && !readOnlyAction.MatchString(name) {
			r.touch(c.profileARN(profile))
		}
		return result, err
	}}
}

func requestedProfile(r *request) *InstanceProfile {
	return &InstanceProfile{Name: r.Text("InstanceProfileName"), Path: r.Text("Path"), Tags: readTags(r.List("Tags"))}
}

func (c *Cloud) profileNeeds(r *request) ([]permission, error) {
	requested := requestedProfile(r)
	profile := cmp.Or(c.account.InstanceProfile(requested.Name), requested)
	own := permission{action: r.action, resource: c.profileARN(profile), resourceTags: profile.Tags, requestTags: requested.Tags}
	needed := []permission{own}
	switch role := c.account.Role(r.Text("RoleName")); {
	case r.action == "iam:CreateInstanceProfile" && len(requested.Tags) > 0:
		own.action = "iam:TagInstanceProfile"
		needed = append(needed, own)
	case r.action == "iam:AddRoleToInstanceProfile" && role != nil:
		needed = append(needed, c.passRole(role))
	}
	return needed, nil
}

func (c *Cloud) profileDoc(p *InstanceProfile) doc {
	var roles []doc
	if role := c.account.Role(p.Role); role != nil {
		roles = append(roles, c.roleDoc(role))
	}
	return doc{
		"InstanceProfileName": p.Name, "InstanceProfileId": iamID("AIPA", p.Name), "Path": cmp.Or(p.Path, "/"), "Arn": c.profileARN(p),
		"CreateDate": cmp.Or(p.created, accountCreated), "Roles": roles, "Tags": p.Tags.iamDocs(),
	}
}

func (c *Cloud) createProfile(r *request) (doc, error) {
	profile := requestedProfile(r)
	switch path := cmp.Or(profile.Path, "/"); {
	case !validProfileName.MatchString(profile.Name):
		return nil, fail("ValidationError", "The specified value for instanceProfileName is invalid. It must have 1 to 128 alphanumeric characters and/or the following: +=,.@_-")
	case !strings.HasPrefix(path, "/") || !strings.HasSuffix(path, "/") || len(path) > 512:
		return nil, fail("ValidationError", "The specified value for path is invalid. It must begin and end with /")
	case c.account.InstanceProfile(profile.Name) != nil:
		return nil, failWith(http.StatusConflict, "EntityAlreadyExists", "Instance Profile %s already exists.", profile.Name)
	}
	if err := profile.Tags.validate(nil); err != nil {
		return nil, fail("InvalidInput", "%s", asWireError(err).Message)
	}
	profile.created, profile.usableAt = c.now(), c.visibleAt()
	c.account.InstanceProfiles = append(c.account.InstanceProfiles, profile)
	r.touch(c.profileARN(profile))
	return doc{"InstanceProfile": c.profileDoc(profile)}, nil
}

func (c *Cloud) listProfiles(r *request) (doc, error) {
	role := r.Text("RoleName")
	profiles := slices.DeleteFunc(slices.Clone(c.account.InstanceProfiles), func(p *InstanceProfile) bool {
		return !strings.HasPrefix(cmp.Or(p.Path, "/"), r.Text("PathPrefix")) || (role != "" && p.Role != role)
	})
	return iamPage(c, r, "InstanceProfiles", profiles, func(p *InstanceProfile) string { return p.Name }, func(p *InstanceProfile) doc {
		rendered := c.profileDoc(p)
		delete(rendered, "Tags") // IAM's lists leave tags out.
		return rendered
	})
}

func (c *Cloud) tagProfile(r *request, p *InstanceProfile) (doc, error) {
	p.Tags = p.Tags.with(readTags(r.List("Tags")))
	return nil, nil
}

func (c *Cloud) addRoleToProfile(r *request, p *InstanceProfile) (doc, error) {
	switch name := r.Text("RoleName"); {
	case c.account.Role(name) == nil:
		return nil, noSuchEntity("role", name)
	case p.Role != "":
		return nil, failWith(http.StatusConflict, "LimitExceeded", "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1")
	default:
		p.Role = name
		return nil, nil
	}
}

func (c *Cloud) removeRoleFromProfile(r *request, p *InstanceProfile) (doc, error) {
	if p.Role != r.Text("RoleName") {
		return nil, noSuchEntity("role", r.Text("RoleName"))
	}
	p.Role = ""
	return nil, nil
}

func (c *Cloud) deleteProfile(_ *request, p *InstanceProfile) (doc, error) {
	if p.Role != "" {
		return nil, failWith(http.StatusConflict, "DeleteConflict", "Cannot delete entity, must remove roles from instance profile first.")
	}
	c.account.InstanceProfiles = slices.DeleteFunc(c.account.InstanceProfiles, func(other *InstanceProfile) bool { return other == p })
	return nil, nil
}
