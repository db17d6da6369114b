package kube_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/awsiamauthenticator/aws-iam-authenticator/kube"
)

func Example() {
	// This stands in for an API server.
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, `{"kind": "ConfigMapList", "metadata": {"resourceVersion": "9"},
			"items": [{"metadata": {"name": "aws-auth", "resourceVersion": "7"}}]}`)
	}))
	defer api.Close()

	// In a pod, kube.Config{} is enough.
	client, err := kube.New(kube.Config{Master: api.URL, Transport: api.Client().Transport})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	awsAuth := kube.Resource{Path: "/api/v1/namespaces/kube-system/configmaps", Name: "aws-auth"}
	client.Watch(ctx, awsAuth, func(objects []kube.Object) {
		for _, o := range objects {
			fmt.Println(o.Name, "is at version", o.ResourceVersion)
		}
		stop()
	}, func(err error) { log.Print(err) })
	// Output: aws-auth is at version 7
}
