package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
)

// Code returns the code of an error from AWS, or "".
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// NotFound reports whether AWS said that a resource does not exist, in any service's words.
func NotFound(err error) bool {
	code := Code(err)
	return strings.Contains(code, "NotFound") || slices.Contains([]string{"NoSuchEntity", "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue"}, code)
}

// Denied reports whether the caller lacks a permission.
func Denied(err error) bool {
	return slices.Contains([]string{"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}, Code(err))
}

// iamPrefixes holds the services whose prefix in IAM is not their ID in lower case.
var iamPrefixes = map[string]string{
	"Auto Scaling": "autoscaling", "EventBridge": "events",
	"Elastic Load Balancing": "elasticloadbalancing", "Elastic Load Balancing v2": "elasticloadbalancing",
}

// nameMissingPermissions puts the IAM action in front of a denial. EC2's own message often holds only an encoded blob.
func nameMissingPermissions(stack *middleware.Stack) error {
	name := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		if Denied(err) {
			service := awsmiddleware.GetServiceID(ctx)
			prefix, ok := iamPrefixes[service]
			if !ok {
				prefix = strings.ToLower(service)
			}
			err = fmt.Errorf("missing permission for %s:%s: %w", prefix, awsmiddleware.GetOperationName(ctx), err)
		}
		return out, metadata, err
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("NameMissingPermissions", name), middleware.After)
}
