package controlplane

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

// Apply applies each document of a manifest on the server, in order. A new CRD is served by the time it returns.
func (c *ControlPlane) Apply(ctx context.Context, manifest []byte) error {
	var definitions []*unstructured.Unstructured
	err := c.each(ctx, manifest, func(resource dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		if object.GetKind() == "CustomResourceDefinition" {
			definitions = append(definitions, object)
		}
		_, err := resource.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "sandbox", Force: true})
		return err
	})
	if err != nil {
		return err
	}
	for _, definition := range definitions {
		if err := c.awaitServed(ctx, definition); err != nil {
			return err
		}
	}
	return nil
}

// Delete deletes each object of a manifest that exists, without waiting for it to go.
func (c *ControlPlane) Delete(ctx context.Context, manifest []byte) error {
	return c.each(ctx, manifest, func(resource dynamic.ResourceInterface, object *unstructured.Unstructured) error {
		err := resource.Delete(ctx, object.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}

// InstallCRDs applies every .yaml file in files.
func (c *ControlPlane) InstallCRDs(ctx context.Context, files fs.FS) error {
	var manifest []byte
	err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".yaml" {
			return err
		}
		data, err := fs.ReadFile(files, name)
		manifest = slices.Concat(manifest, []byte("\n---\n"), data)
		return err
	})
	if err != nil {
		return fmt.Errorf("reading the CRDs: %w", err)
	}
	return c.Apply(ctx, manifest)
}

func (c *ControlPlane) each(ctx context.Context, manifest []byte, do func(dynamic.ResourceInterface, *unstructured.Unstructured) error) error {
	client, err := dynamic.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), 4096)
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading the manifest: %w", err)
		}
		if len(object.Object) == 0 {
			continue
		}
		served, err := c.served(ctx, object.GetAPIVersion(), object.GetKind())
		if err != nil {
			return err
		}
		namespace := ""
		if served.Namespaced {
			namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
		}
		resource := client.Resource(object.GroupVersionKind().GroupVersion().WithResource(served.Name)).Namespace(namespace)
		if err := do(resource, object); err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

// served finds a kind's resource. It waits a little, because a new CRD takes a moment to be served.
func (c *ControlPlane) served(ctx context.Context, apiVersion, kind string) (found metav1.APIResource, err error) {
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		list, err := c.Client.Discovery().ServerResourcesForGroupVersion(apiVersion)
		if apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		for _, found = range list.APIResources {
			if isSubresource := path.Dir(found.Name) != "."; found.Kind == kind && !isSubresource {
				return true, nil
			}
		}
		return false, nil
	})
	if err != nil {
		return found, fmt.Errorf("the API server does not serve %s %s: %w", apiVersion, kind, err)
	}
	return found, nil
}

func (c *ControlPlane) awaitServed(ctx context.Context, definition *unstructured.Unstructured) error {
	// The API server has accepted the definition, so these fields are there.
	group, _, _ := unstructured.NestedString(definition.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(definition.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(definition.Object, "spec", "versions")
	for _, entry := range versions {
		if version, _ := entry.(map[string]any); version["served"] == true {
			if _, err := c.served(ctx, fmt.Sprint(group, "/", version["name"]), kind); err != nil {
				return err
			}
		}
	}
	return nil
}
