package lambda

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/unfold/unfold/deployment/provider/internal/kit"
)

func released(ctx context.Context, c *kit.Call, vpc *types.VpcConfig) error { return nil }
