package aws

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
)

func priceActions() []action {
	return []action{
		{name: "ec2:DescribeSpotPriceHistory", handle: (*Cloud).describeSpotPrices},
		{name: "pricing:GetProducts", handle: (*Cloud).getProducts},
	}
}

// describeSpotPrices gives the current price of each type and zone, for Linux.
func (c *Cloud) describeSpotPrices(r *request) (doc, error) {
	const product = "Linux/UNIX"
	excludes := func(parameter, value string) bool {
		return r.Get(parameter) != nil && r.Text(parameter) != value && !slices.Contains(r.Texts(parameter), value)
	}
	offerings := slices.DeleteFunc(c.zonalOfferings(), func(o offering) bool {
		return excludes("InstanceType", o.name) || excludes("AvailabilityZone", o.location) || excludes("ProductDescription", product)
	})
	since := c.now().Truncate(spotPricePeriod)
	return listing[offering]{
		// Unlike EC2's other lists, this one takes any page size.
		set: "spotPriceHistorySet", defaultPage: 1000, maxPage: math.MaxInt32,
		id: func(o offering) string { return o.key },
		filters: filters[offering]{
			"instance-type":       func(o offering) any { return o.name },
			"availability-zone":   func(o offering) any { return o.location },
			"product-description": func(offering) any { return product },
		},
		render: func(o offering) doc {
			return doc{
				"instanceType": o.name, "availabilityZone": o.location, "availabilityZoneId": c.account.zoneID(o.location),
				"productDescription": product, "spotPrice": fmt.Sprintf("%.6f", c.spotPrice(o.instanceType, o.location)), "timestamp": since,
			}
		},
	}.describe(c, r, offerings)
}

func (c *Cloud) productAttributes(t *instanceType) map[string]string {
	attributes := map[string]string{
		"instanceType": t.name, "regionCode": c.options.Region, "servicecode": "AmazonEC2", "operatingSystem": "Linux", "preInstalledSw": "NA",
		"capacitystatus": "Used", "marketoption": "OnDemand", "licenseModel": "No License required", "tenancy": "Shared", "productFamily": "Compute Instance",
	}
	if t.metal() {
		attributes["tenancy"], attributes["productFamily"] = "Dedicated", "Compute Instance (bare metal)"
	}
	return attributes
}

func (c *Cloud) getProducts(r *request) (doc, error) {
	if r.Int("MaxResults") > 100 {
		return nil, fail("InvalidParameterException", "MaxResults must be at most 100")
	}
	filters := r.List("Filters")
	matching := slices.DeleteFunc(slices.Clone(c.types.all), func(t *instanceType) bool {
		attributes := c.productAttributes(t)
		for _, filter := range filters {
			if !hasAttribute(attributes, filter.Text("Field"), filter.Text("Value")) {
				return true
			}
		}
		return r.Text("ServiceCode") != "AmazonEC2"
	})
	shown, next, err := page(c, matching, func(t *instanceType) string { return t.name }, r.Text("NextToken"), cmp.Or(r.Int("MaxResults"), 100))
	if err != nil {
		return nil, err
	}
	products := make([]string, len(shown))
	for i, t := range shown {
		product, err := json.Marshal(c.productDoc(t))
		if err != nil {
			return nil, err
		}
		products[i] = string(product)
	}
	return doc{"FormatVersion": "aws_v1", "PriceList": products, "NextToken": next}, nil
}

// hasAttribute ignores case, as the price list's filters do.
func hasAttribute(attributes map[string]string, field, value string) bool {
	for name, actual := range attributes {
		if strings.EqualFold(name, field) {
			return strings.EqualFold(actual, value)
		}
	}
	return false
}

func (c *Cloud) productDoc(t *instanceType) doc {
	currency := "USD"
	if partitionOf(c.options.Region) == "aws-cn" {
		currency = "CNY"
	}
	sku := fmt.Sprintf("%016X", stableHash(t.name))
	attributes := c.productAttributes(t)
	dimension := doc{"unit": "Hrs", "pricePerUnit": doc{currency: fmt.Sprintf("%.10f", t.onDemandPrice())}}
	return doc{
		"serviceCode": "AmazonEC2",
		"product":     doc{"sku": sku, "productFamily": attributes["productFamily"], "attributes": attributes},
		"terms":       doc{"OnDemand": doc{sku + ".JRTCKXETXF": doc{"sku": sku, "priceDimensions": doc{sku + ".JRTCKXETXF.6YS6EN2CT7": dimension}}}},
	}
}
