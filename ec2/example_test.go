package ec2_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/awsiamauthenticator/aws-iam-authenticator/ec2"
)

func Example() {
	resolver := ec2.New(ec2.Config{Region: "eu-west-1", Transport: localAWS})

	for _, id := range []string{"i-0123456789abcdef0", "i-0fedcba9876543210"} {
		name, err := resolver.PrivateDNSName(context.Background(), id)
		switch {
		case errors.Is(err, ec2.ErrNotFound):
			fmt.Println(id, "is not a node")
		case err != nil:
			fmt.Println("try again later:", err)
		default:
			fmt.Println(id, "is", name)
		}
	}
	// Output:
	// i-0123456789abcdef0 is ip-10-0-0-7.eu-west-1.compute.internal
	// i-0fedcba9876543210 is not a node
}
