package identity

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"joiner.dev/joiner/internal/paged"
	"joiner.dev/joiner/internal/setup/cloud"
	"joiner.dev/joiner/internal/setup/engine"
)

func profilePath(a *cloud.Account) string { return "/joiner/" + a.Owner() + "/" }

// InstanceProfile makes a profile that holds a role.
func InstanceProfile(a *cloud.Account, name string, role *Role) *engine.Step {
	return &engine.Step{Name: "instance profile " + name, Needs: []*engine.Step{role.Step}, Look: func(ctx context.Context) ([]engine.Change, error) {
		var edits engine.Edits
		out, err := a.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
		switch {
		case cloud.NotFound(err):
			edits.Create("", cloud.Edit(a.IAM.CreateInstanceProfile,
				&iam.CreateInstanceProfileInput{InstanceProfileName: &name, Path: new(profilePath(a)), Tags: toIAM(a.Tags())}))
		case err != nil:
			return nil, err
		case len(out.InstanceProfile.Roles) > 0:
			if held := *out.InstanceProfile.Roles[0].RoleName; held != role.Name {
				return nil, engine.Immutable("its role", held, role.Name)
			}
			return nil, nil
		}
		edits.Update("holds "+role.Name, cloud.Edit(a.IAM.AddRoleToInstanceProfile, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: &role.Name}))
		return edits.Changes("InstanceProfile", name), nil
	}}
}

// RoleInProfile returns the role in a profile that the user brings.
func RoleInProfile(ctx context.Context, a *cloud.Account, name string) (*Role, error) {
	out, err := a.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
	if cloud.NotFound(err) || err == nil && len(out.InstanceProfile.Roles) == 0 {
		return nil, fmt.Errorf("account %s has no instance profile %s that holds a role", a.ID, name)
	}
	if err != nil {
		return nil, err
	}
	return GivenRole(a, *out.InstanceProfile.Roles[0].Arn), nil
}

// SpotRole makes the service-linked role without which EC2 launches no spot instance. The whole account shares it,
// so it carries no tags and is never deleted.
func SpotRole(a *cloud.Account) *engine.Step {
	const service = "spot.amazonaws.com"
	return &engine.Step{Name: "spot service-linked role", Look: func(ctx context.Context) ([]engine.Change, error) {
		roles, err := listRoles(ctx, a, "/aws-service-role/"+service+"/")
		if err != nil || len(roles) > 0 {
			return nil, err
		}
		var edits engine.Edits
		edits.Create("shared by the account, never deleted", func(ctx context.Context) error {
			_, err := a.IAM.CreateServiceLinkedRole(ctx, &iam.CreateServiceLinkedRoleInput{AWSServiceName: new(service)})
			if cloud.Code(err) == "InvalidInput" { // the name is taken: someone else was quicker
				return nil
			}
			return err
		})
		return edits.Changes("ServiceLinkedRole", service), nil
	}}
}

func listRoles(ctx context.Context, a *cloud.Account, path string) ([]iamtypes.Role, error) {
	return paged.All(ctx, iam.NewListRolesPaginator(a.IAM, &iam.ListRolesInput{PathPrefix: &path}),
		func(page *iam.ListRolesOutput) []iamtypes.Role { return page.Roles })
}
