package provider

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/aws/smithy-go/aws-http-auth/credentials"
	"github.com/aws/smithy-go/aws-http-auth/sigv4"
)

// The variables that hold AWS's credentials.
const (
	awsKeyID  = "AWS_ACCESS_KEY_ID"
	awsSecret = "AWS_SECRET_ACCESS_KEY"
	awsToken  = "AWS_SESSION_TOKEN"
)

// awsEndpoint gives the address of every service of AWS's, which need not serve models.
const awsEndpoint = "AWS_ENDPOINT_URL"

func (e Environment) awsRegion() string {
	return cmp.Or(e.get("AWS_REGION"), e.get("AWS_DEFAULT_REGION"))
}

// sign signs a request to Bedrock, for the region that its host names if it names one.
func (d Destination) sign(r *http.Request, body string) error {
	region := cmp.Or(d.env.awsRegion(), "us-east-1")
	if match := bedrock.hosts().FindStringSubmatch(d.Host()); match != nil {
		region = match[2]
	}
	hash := sha256.Sum256([]byte(body))
	err := sigv4.New().SignRequest(&sigv4.SignRequestInput{
		Request: r, PayloadHash: hash[:], Service: "bedrock", Region: region,
		Credentials: credentials.Credentials{
			AccessKeyID: d.env.get(awsKeyID), SecretAccessKey: d.env.get(awsSecret), SessionToken: d.env.get(awsToken),
		},
	})
	if err != nil {
		return fmt.Errorf("sign the request: %w", err)
	}
	return nil
}
