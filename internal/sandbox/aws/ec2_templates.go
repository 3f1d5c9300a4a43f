package aws

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"joiner.dev/joiner/internal/sandbox/aws/wire"
)

const maxTemplates, maxUserDataBytes = 5000, 16384

const templateNameNotFound = "InvalidLaunchTemplateName.NotFoundException"

var validTemplateName = regexp.MustCompile(`^[a-zA-Z0-9().\-/_]{3,128}$`)

type launchTemplate struct {
	id, name, creator  string
	created, visibleAt time.Time
	tags               Tags
	// versions holds the data of version n at n-1, as it was sent. The first is the default.
	versions []*wire.Params
}

func templateActions() []action {
	return []action{
		{name: "ec2:CreateLaunchTemplate", handle: idempotent((*Cloud).createTemplate), needs: (*Cloud).newTemplateNeeds},
		{name: "ec2:CreateLaunchTemplateVersion", handle: idempotent((*Cloud).createTemplateVersion), needs: (*Cloud).templateNeeds},
		{name: "ec2:DeleteLaunchTemplate", handle: (*Cloud).deleteTemplate, needs: (*Cloud).templateNeeds},
		{name: "ec2:DescribeLaunchTemplates", handle: (*Cloud).describeTemplates},
		{name: "ec2:DescribeLaunchTemplateVersions", handle: (*Cloud).describeTemplateVersions},
	}
}

func (c *Cloud) visibleTemplates() []*launchTemplate {
	var visible []*launchTemplate
	now := c.now()
	for _, t := range c.templates {
		if !t.visibleAt.After(now) {
			visible = append(visible, t)
		}
	}
	return visible
}

func (c *Cloud) findTemplate(id, name string) (*launchTemplate, error) {
	if id != "" {
		if t := first(c.visibleTemplates(), func(t *launchTemplate) bool { return t.id == id }); t != nil {
			return t, nil
		}
		return nil, fail("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
	}
	if t := c.templates[name]; t != nil && !t.visibleAt.After(c.now()) {
		return t, nil
	}
	return nil, fail(templateNameNotFound, "The specified launch template, with template name %s, does not exist.", name)
}

// templateIn finds the template that a request, or a specification within one, names.
func (c *Cloud) templateIn(p *wire.Params) (*launchTemplate, error) {
	return c.findTemplate(p.Text("LaunchTemplateId"), p.Text("LaunchTemplateName"))
}

func (t *launchTemplate) versionNumber(version string) (int, error) {
	switch version {
	case "", "$Default":
		return 1, nil
	case "$Latest":
		return len(t.versions), nil
	}
	if n, err := strconv.Atoi(version); err == nil && n >= 1 && n <= len(t.versions) {
		return n, nil
	}
	return 0, fail("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s for template %s.", version, t.id)
}

func (c *Cloud) templatePermission(action string, t *launchTemplate) permission {
	return permission{action: action, resource: c.arn("ec2", "launch-template/"+t.id), resourceTags: t.tags}
}

func (c *Cloud) templateNeeds(r *request) ([]permission, error) {
	t, err := c.templateIn(r.Params)
	if err != nil {
		return nil, err
	}
	return []permission{c.templatePermission(r.action, t)}, nil
}

func (c *Cloud) newTemplateNeeds(r *request) ([]permission, error) {
	return c.creationNeeds(r.action, "launch-template", readTagSpecifications(r.Params)["launch-template"]), nil
}

func decodeUserData(data *wire.Params) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(data.Text("UserData"))
	switch {
	case err != nil:
		return "", fail("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.")
	case len(decoded) > maxUserDataBytes:
		return "", fail("InvalidUserData.Malformed", "User data is limited to %d bytes", maxUserDataBytes)
	}
	return string(decoded), nil
}

func (c *Cloud) createTemplate(r *request) (doc, error) {
	name, data := r.Text("LaunchTemplateName"), r.Get("LaunchTemplateData")
	tags := readTagSpecifications(r.Params)["launch-template"]
	_, badUserData := decodeUserData(data)
	switch {
	case !validTemplateName.MatchString(name):
		return nil, fail("InvalidLaunchTemplateName.MalformedException", "A launch template name must be between 3 and 128 characters, and may contain letters, numbers, and the following characters: - ( ) . / _.")
	case data == nil:
		return nil, fail("MissingParameter", "The request must contain the parameter LaunchTemplateData")
	case c.templates[name] != nil:
		return nil, fail("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	case len(c.templates) >= maxTemplates:
		return nil, fail("LaunchTemplateLimitExceeded", "You have reached the limit of %d launch templates.", maxTemplates)
	}
	if err := cmp.Or(badUserData, tags.validate(nil)); err != nil {
		return nil, err
	}
	t := &launchTemplate{id: c.newID("lt"), name: name, creator: c.callerARN(r), created: c.now(), visibleAt: c.visibleAt(), tags: tags, versions: []*wire.Params{data}}
	c.templates[name] = t
	r.touch(t.id)
	return doc{"launchTemplate": t.doc()}, nil
}

func (c *Cloud) createTemplateVersion(r *request) (doc, error) {
	t, err := c.templateIn(r.Params)
	if err != nil {
		return nil, err
	}
	data := r.Get("LaunchTemplateData")
	if source := r.Text("SourceVersion"); source != "" {
		n, err := t.versionNumber(source)
		if err != nil {
			return nil, err
		}
		data = data.Over(t.versions[n-1])
	}
	if _, err := decodeUserData(data); err != nil {
		return nil, err
	}
	t.versions = append(t.versions, data)
	r.touch(t.id)
	return doc{"launchTemplateVersion": t.versionDoc(len(t.versions))}, nil
}

func (c *Cloud) deleteTemplate(r *request) (doc, error) {
	t, err := c.templateIn(r.Params)
	if err != nil {
		return nil, err
	}
	delete(c.templates, t.name)
	r.touch(t.id)
	return doc{"launchTemplate": t.doc()}, nil
}

func (c *Cloud) describeTemplates(r *request) (doc, error) {
	l := listing[*launchTemplate]{
		set: "launchTemplates", idParameter: "LaunchTemplateId", notFound: "InvalidLaunchTemplateId.NotFound", maxPage: 200, defaultPage: 200,
		id:      func(t *launchTemplate) string { return t.id },
		tags:    func(t *launchTemplate) Tags { return t.tags },
		filters: filters[*launchTemplate]{"launch-template-name": func(t *launchTemplate) any { return t.name }},
		render:  (*launchTemplate).doc,
	}
	if r.Get("LaunchTemplateName") != nil {
		l.idParameter, l.notFound, l.id = "LaunchTemplateName", templateNameNotFound, func(t *launchTemplate) string { return t.name }
	}
	return l.describe(c, r, c.visibleTemplates())
}

func (c *Cloud) describeTemplateVersions(r *request) (doc, error) {
	t, err := c.templateIn(r.Params)
	if err != nil {
		return nil, err
	}
	var numbers []int
	for _, version := range r.Texts("LaunchTemplateVersion") {
		n, err := t.versionNumber(version)
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, n)
	}
	var versions []doc
	for n := len(t.versions); n > 0; n-- {
		if len(numbers) == 0 || slices.Contains(numbers, n) {
			versions = append(versions, t.versionDoc(n))
		}
	}
	return doc{"launchTemplateVersionSet": versions}, nil
}

func (t *launchTemplate) doc() doc {
	return doc{
		"launchTemplateId": t.id, "launchTemplateName": t.name, "createTime": t.created, "createdBy": t.creator,
		"defaultVersionNumber": 1, "latestVersionNumber": len(t.versions), "tagSet": t.tags.ec2Docs(),
	}
}

func (t *launchTemplate) versionDoc(n int) doc {
	return doc{
		"launchTemplateId": t.id, "launchTemplateName": t.name, "createTime": t.created, "createdBy": t.creator,
		"versionNumber": n, "defaultVersion": n == 1, "launchTemplateData": echo(t.versions[n-1], ""),
	}
}

// echo turns a part of an EC2 request into the same part of a reply, where names start in lower
// case and those of lists end in Set.
func echo(p *wire.Params, parent string) any {
	if members := p.Members(); members != nil {
		return each(members, func(member *wire.Params) any { return echo(member, parent) })
	}
	if p.Fields() == nil {
		return p.Value()
	}
	rendered := doc{}
	for name, child := range p.Fields() {
		replyName := name
		if name != "" {
			replyName = strings.ToLower(name[:1]) + name[1:]
		}
		if parent == "NetworkInterface" && name == "SecurityGroupId" {
			replyName = "group"
		}
		if child.Members() != nil {
			replyName += "Set"
		}
		rendered[replyName] = echo(child, name)
	}
	return rendered
}
