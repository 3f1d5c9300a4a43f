package aws

import (
	"cmp"
	"net/http"
	"slices"

	"joiner.dev/joiner/internal/sandbox/aws/wire"
)

// PodIdentity is a Pod Identity association.
type PodIdentity struct {
	ID, Namespace, ServiceAccount, RoleARN string
	Tags                                   Tags
}

func eksInUse(kind, name string) *wire.Error {
	return failWith(http.StatusConflict, "ResourceInUseException", "The %s %s already exists.", kind, name)
}

func eksAccessWriteActions() []action {
	const entry, identities = "/clusters/{cluster}/access-entries/{principalArn}", "/clusters/{cluster}/pod-identity-associations"
	return []action{
		onCluster("eks:CreateAccessEntry", "POST /clusters/{cluster}/access-entries", (*Cloud).createAccessEntry),
		editEntry("eks:UpdateAccessEntry", "POST "+entry, func(r *request, _ *Cluster, e *AccessEntry) {
			e.Groups, e.Username = r.Texts("kubernetesGroups"), cmp.Or(r.Text("username"), e.Username)
		}),
		editEntry("eks:DeleteAccessEntry", "DELETE "+entry, func(_ *request, k *Cluster, e *AccessEntry) { k.AccessEntries = without(k.AccessEntries, e) }),
		editEntry("eks:AssociateAccessPolicy", "POST "+entry+"/access-policies", func(r *request, _ *Cluster, e *AccessEntry) {
			arn := r.Text("policyArn")
			if e.Namespaces == nil {
				e.Namespaces = map[string][]string{}
			}
			e.Policies, e.Namespaces[arn] = append(without(e.Policies, arn), arn), r.Texts("accessScope.namespaces")
		}),
		editEntry("eks:DisassociateAccessPolicy", "DELETE "+entry+"/access-policies/{policyArn}", func(r *request, _ *Cluster, e *AccessEntry) {
			e.Policies = without(e.Policies, r.Text("policyArn"))
		}),
		onCluster("eks:CreatePodIdentityAssociation", "POST "+identities, (*Cloud).createPodIdentity),
		onCluster("eks:ListPodIdentityAssociations", "GET "+identities, (*Cloud).listPodIdentities),
		onPodIdentity("eks:DescribePodIdentityAssociation", "GET "+identities, func(*request, *Cluster, *PodIdentity) {}),
		onPodIdentity("eks:UpdatePodIdentityAssociation", "POST "+identities, func(r *request, _ *Cluster, p *PodIdentity) {
			p.RoleARN = r.Text("roleArn")
			r.touch(p.ID)
		}),
		onPodIdentity("eks:DeletePodIdentityAssociation", "DELETE "+identities, func(r *request, k *Cluster, p *PodIdentity) {
			k.PodIdentities = without(k.PodIdentities, p)
			r.touch(p.ID)
		}),
	}
}

func editEntry(name, route string, change func(*request, *Cluster, *AccessEntry)) action {
	return onCluster(name, route, func(_ *Cloud, r *request, k *Cluster) (doc, error) {
		entry, err := k.requestedEntry(r)
		if err != nil {
			return nil, err
		}
		change(r, k, entry)
		r.touch(entry.PrincipalARN)
		return doc{"accessEntry": entry.doc(k)}, nil
	})
}

func (c *Cloud) createAccessEntry(r *request, k *Cluster) (doc, error) {
	if err := k.checkAccessEntries(); err != nil {
		return nil, err
	}
	entry := &AccessEntry{
		PrincipalARN: r.Text("principalArn"), Type: cmp.Or(r.Text("type"), "STANDARD"),
		Groups: r.Texts("kubernetesGroups"), Username: r.Text("username"), Tags: r.Map("tags"),
	}
	switch {
	case k.AccessEntry(entry.PrincipalARN) != nil:
		return nil, eksInUse("access entry", entry.PrincipalARN)
	case entry.forNodes() && (len(entry.Groups) > 0 || entry.Username != ""):
		return nil, fail("InvalidParameterException", "An entry of type %s takes no username or groups.", entry.Type)
	}
	k.AccessEntries = append(k.AccessEntries, entry)
	r.touch(entry.PrincipalARN)
	return doc{"accessEntry": entry.doc(k)}, nil
}

func (c *Cloud) podIdentityDoc(k *Cluster, p *PodIdentity) doc {
	return doc{
		"associationId": p.ID, "associationArn": c.arn("eks", "podidentityassociation/"+k.Name+"/"+p.ID), "clusterName": k.Name,
		"namespace": p.Namespace, "serviceAccount": p.ServiceAccount, "roleArn": p.RoleARN, "disableSessionTags": false, "tags": p.Tags.with(nil),
	}
}

func onPodIdentity(name, route string, do func(*request, *Cluster, *PodIdentity)) action {
	return onCluster(name, route+"/{associationId}", func(c *Cloud, r *request, k *Cluster) (doc, error) {
		p := first(k.PodIdentities, func(p *PodIdentity) bool { return p.ID == r.Text("associationId") })
		if p == nil {
			return nil, eksNotFound("association", r.Text("associationId"))
		}
		do(r, k, p)
		return doc{"association": c.podIdentityDoc(k, p)}, nil
	})
}

// podIdentitiesFor returns the associations of the request's namespace and service account, either of which may be absent.
func (k *Cluster) podIdentitiesFor(r *request) []*PodIdentity {
	return slices.DeleteFunc(slices.Clone(k.PodIdentities), func(p *PodIdentity) bool {
		return cmp.Or(r.Text("namespace"), p.Namespace) != p.Namespace || cmp.Or(r.Text("serviceAccount"), p.ServiceAccount) != p.ServiceAccount
	})
}

func (c *Cloud) listPodIdentities(r *request, k *Cluster) (doc, error) {
	return doc{"associations": each(k.podIdentitiesFor(r), func(p *PodIdentity) doc { return c.podIdentityDoc(k, p) })}, nil
}

func (c *Cloud) createPodIdentity(r *request, k *Cluster) (doc, error) {
	p := &PodIdentity{ID: c.newID("a"), Namespace: r.Text("namespace"), ServiceAccount: r.Text("serviceAccount"), RoleARN: r.Text("roleArn"), Tags: r.Map("tags")}
	if len(k.podIdentitiesFor(r)) > 0 {
		return nil, eksInUse("association", p.Namespace+"/"+p.ServiceAccount)
	}
	k.PodIdentities = append(k.PodIdentities, p)
	r.touch(p.ID)
	return doc{"association": c.podIdentityDoc(k, p)}, nil
}
