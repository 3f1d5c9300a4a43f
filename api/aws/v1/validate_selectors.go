package v1

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"joiner.dev/joiner/api/internal/check"
)

const maxTerms = 30

var (
	aliasPattern          = regexp.MustCompile(`^((al2|al2023|bottlerocket)@.+|windows(2019|2022|2025)@latest)$`)
	amiIDPattern          = regexp.MustCompile(`ami-[0-9a-z]+`)
	subnetIDPattern       = regexp.MustCompile(`subnet-[0-9a-z]+`)
	groupIDPattern        = regexp.MustCompile(`sg-[0-9a-z]+`)
	reservationIDPattern  = regexp.MustCompile(`^cr-[0-9a-z]+$`)
	placementGroupPattern = regexp.MustCompile(`^pg-[0-9a-z]+$`)
	accountPattern        = regexp.MustCompile(`^[0-9]{12}$`)
)

func (c *EC2NodeClass) validateImages(f *check.Faults, spec *field.Path) {
	list, terms, family := spec.Child("amiSelectorTerms"), c.Spec.AMISelectorTerms, c.Spec.AMIFamily
	f.Required(list, len(terms) > 0, "select an image, for example with alias: al2023@latest")
	f.AtMost(list, len(terms), maxTerms)
	f.OneOf(spec.Child("amiFamily"), family, amiFamilies...)
	if alias, _, ok := c.Alias(); ok {
		f.That(spec.Child("amiFamily"), family, family == "" || family == AMIFamilyCustom || strings.ToLower(family) == alias, "must be Custom or the family of the alias")
		f.Forbid(list, len(terms) > 1, "an alias must be the only term")
	} else if len(terms) > 0 {
		f.Required(spec.Child("amiFamily"), family != "", "it is needed unless amiSelectorTerms has an alias")
	}
	for i, t := range terms {
		path := list.Index(i)
		f.Required(path, t.Alias+t.ID+t.Name+t.SSMParameter != "" || t.Tags != nil, "a term needs alias, id, name, tags or ssmParameter")
		f.Forbid(path, t.ID+t.Alias != "" && (t.Name+t.Owner != "" || t.Tags != nil || t.ID != "" && t.Alias != ""), "id and alias must each stand alone in their term")
		f.Matches(path.Child("alias"), t.Alias, aliasPattern, "write al2@VERSION, al2023@VERSION, bottlerocket@VERSION or windowsYEAR@latest; VERSION may be latest")
		f.That(path.Child("alias"), t.Alias, len(t.Alias) <= 30, "can have at most 30 characters")
		f.Matches(path.Child("id"), t.ID, amiIDPattern, "an image's ID starts with ami-")
		validateTags(f, path, t.Tags)
	}
}

// forbidIfAll refuses a list in which every term mixes fields that should stand alone. Karpenter's
// CRD lets such a term pass beside a proper one, and objects that it accepted must stay valid.
func forbidIfAll[T any](f *check.Faults, list *field.Path, terms []T, detail string, mixed func(T) bool) {
	f.Forbid(list, len(terms) > 0 && !slices.ContainsFunc(terms, func(t T) bool { return !mixed(t) }), detail)
}

func (s *EC2NodeClassSpec) validateSubnets(f *check.Faults, list *field.Path) {
	terms := s.SubnetSelectorTerms
	f.Required(list, len(terms) > 0, "select subnets by tags or id")
	f.AtMost(list, len(terms), maxTerms)
	forbidIfAll(f, list, terms, "id must stand alone in its term", func(t SubnetSelectorTerm) bool { return t.ID != "" && t.Tags != nil })
	for i, t := range terms {
		f.Required(list.Index(i), t.ID != "" || t.Tags != nil, "a term needs id or tags")
		f.Matches(list.Index(i).Child("id"), t.ID, subnetIDPattern, "a subnet's ID starts with subnet-")
		validateTags(f, list.Index(i), t.Tags)
	}
}

func (s *EC2NodeClassSpec) validateSecurityGroups(f *check.Faults, list *field.Path) {
	terms := s.SecurityGroupSelectorTerms
	f.Required(list, len(terms) > 0, "select security groups by tags, name or id")
	f.AtMost(list, len(terms), maxTerms)
	forbidIfAll(f, list, terms, "id must stand alone in its term", func(t SecurityGroupSelectorTerm) bool {
		return t.ID != "" && (t.Name != "" || t.Tags != nil)
	})
	forbidIfAll(f, list, terms, "name must stand alone in its term", func(t SecurityGroupSelectorTerm) bool {
		return t.Name != "" && (t.ID != "" || t.Tags != nil)
	})
	for i, t := range terms {
		f.Required(list.Index(i), t.ID+t.Name != "" || t.Tags != nil, "a term needs id, name or tags")
		f.Matches(list.Index(i).Child("id"), t.ID, groupIDPattern, "a security group's ID starts with sg-")
		validateTags(f, list.Index(i), t.Tags)
	}
}

func (s *EC2NodeClassSpec) validateReservations(f *check.Faults, list *field.Path) {
	terms := s.CapacityReservationSelectorTerms
	f.Forbid(list, terms != nil && len(terms) == 0, "leave the list out, or give it a term")
	f.AtMost(list, len(terms), maxTerms)
	forbidIfAll(f, list, terms, "id must stand alone in its term", func(t CapacityReservationSelectorTerm) bool {
		return t.ID != "" && (t.OwnerID+t.InstanceMatchCriteria != "" || t.Tags != nil)
	})
	for i, t := range terms {
		path := list.Index(i)
		f.Required(path, t.ID+t.InstanceMatchCriteria != "" || t.Tags != nil, "a term needs id, tags or instanceMatchCriteria")
		f.Matches(path.Child("id"), t.ID, reservationIDPattern, "a reservation's ID starts with cr-")
		f.Matches(path.Child("ownerID"), t.OwnerID, accountPattern, "an account ID has 12 digits")
		f.OneOf(path.Child("instanceMatchCriteria"), t.InstanceMatchCriteria, "open", "targeted")
		validateTags(f, path, t.Tags)
	}
}

func (s *PlacementGroupSelector) validate(f *check.Faults, path *field.Path) {
	if s != nil {
		f.Forbid(path, (s.Name == "") == (s.ID == ""), "set exactly one of name and id")
		f.Matches(path.Child("id"), s.ID, placementGroupPattern, "a placement group's ID starts with pg-")
	}
}

func validateTags(f *check.Faults, term *field.Path, tags map[string]string) {
	f.AtMost(term.Child("tags"), len(tags), 20)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		f.That(term.Child("tags").Key(key), tags[key], key != "" && tags[key] != "", `a tag's key and value cannot be empty; "*" matches any value`)
	}
}
