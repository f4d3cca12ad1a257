package wire

import (
	"net/http"
	"net/url"
	"strings"
)

// Each line holds a path, with * for a label and an optional ?key that the query must have, then
// METHOD=Operation pairs. Lambda's and Route 53's leading date is left out.
const (
	lambdaRoutes = `
functions POST=CreateFunction GET=ListFunctions
functions/* GET=GetFunction DELETE=DeleteFunction
functions/*/configuration GET=GetFunctionConfiguration PUT=UpdateFunctionConfiguration
functions/*/code PUT=UpdateFunctionCode
functions/*/invocations POST=Invoke
functions/*/policy POST=AddPermission GET=GetPolicy
functions/*/policy/* DELETE=RemovePermission
functions/*/versions POST=PublishVersion GET=ListVersionsByFunction
functions/*/aliases POST=CreateAlias GET=ListAliases
functions/*/aliases/* GET=GetAlias PUT=UpdateAlias DELETE=DeleteAlias
functions/*/url POST=CreateFunctionUrlConfig GET=GetFunctionUrlConfig PUT=UpdateFunctionUrlConfig DELETE=DeleteFunctionUrlConfig
functions/*/urls GET=ListFunctionUrlConfigs
functions/*/concurrency GET=GetFunctionConcurrency PUT=PutFunctionConcurrency DELETE=DeleteFunctionConcurrency
functions/*/provisioned-concurrency GET=GetProvisionedConcurrencyConfig PUT=PutProvisionedConcurrencyConfig DELETE=DeleteProvisionedConcurrencyConfig
functions/*/event-invoke-config GET=GetFunctionEventInvokeConfig PUT=PutFunctionEventInvokeConfig POST=UpdateFunctionEventInvokeConfig DELETE=DeleteFunctionEventInvokeConfig
functions/*/code-signing-config GET=GetFunctionCodeSigningConfig PUT=PutFunctionCodeSigningConfig DELETE=DeleteFunctionCodeSigningConfig
functions/*/recursion-config GET=GetFunctionRecursionConfig PUT=PutFunctionRecursionConfig
functions/*/runtime-management-config GET=GetRuntimeManagementConfig PUT=PutRuntimeManagementConfig
functions/*/function-scaling-config GET=GetFunctionScalingConfig PUT=PutFunctionScalingConfig
event-source-mappings POST=CreateEventSourceMapping GET=ListEventSourceMappings
event-source-mappings/* GET=GetEventSourceMapping PUT=UpdateEventSourceMapping DELETE=DeleteEventSourceMapping
layers?find GET=GetLayerVersionByArn
layers GET=ListLayers
layers/*/versions POST=PublishLayerVersion GET=ListLayerVersions
layers/*/versions/* GET=GetLayerVersion DELETE=DeleteLayerVersion
tags/* GET=ListTags POST=TagResource DELETE=UntagResource`

	eventRoutes = `
v1/pipes/* POST=CreatePipe GET=DescribePipe PUT=UpdatePipe DELETE=DeletePipe
schedules/* POST=CreateSchedule GET=GetSchedule PUT=UpdateSchedule DELETE=DeleteSchedule`

	apiGatewayRoutes = `
account GET=GetAccount PATCH=UpdateAccount
tags/* GET=GetTags PUT=TagResource DELETE=UntagResource
restapis?mode POST=ImportRestApi
restapis POST=CreateRestApi GET=GetRestApis
restapis/* GET=GetRestApi PUT=PutRestApi PATCH=UpdateRestApi DELETE=DeleteRestApi
restapis/*/deployments POST=CreateDeployment GET=GetDeployments
restapis/*/deployments/* GET=GetDeployment PATCH=UpdateDeployment DELETE=DeleteDeployment
restapis/*/stages POST=CreateStage GET=GetStages
restapis/*/stages/* GET=GetStage PATCH=UpdateStage DELETE=DeleteStage
restapis/*/resources GET=GetResources
restapis/*/resources/* POST=CreateResource GET=GetResource PATCH=UpdateResource DELETE=DeleteResource
restapis/*/resources/*/methods/* PUT=PutMethod GET=GetMethod PATCH=UpdateMethod DELETE=DeleteMethod
restapis/*/resources/*/methods/*/responses/* PUT=PutMethodResponse DELETE=DeleteMethodResponse
restapis/*/resources/*/methods/*/integration PUT=PutIntegration GET=GetIntegration PATCH=UpdateIntegration DELETE=DeleteIntegration
restapis/*/resources/*/methods/*/integration/responses/* PUT=PutIntegrationResponse DELETE=DeleteIntegrationResponse
v2/tags/* GET=GetTags POST=TagResource DELETE=UntagResource
v2/apis POST=CreateApi PUT=ImportApi GET=GetApis
v2/apis/* GET=GetApi PUT=ReimportApi PATCH=UpdateApi DELETE=DeleteApi
v2/apis/*/cors DELETE=DeleteCorsConfiguration
v2/apis/*/stages POST=CreateStage GET=GetStages
v2/apis/*/stages/* GET=GetStage PATCH=UpdateStage DELETE=DeleteStage
v2/apis/*/stages/*/accesslogsettings DELETE=DeleteAccessLogSettings
v2/apis/*/stages/*/routesettings/* DELETE=DeleteRouteSettings
v2/apis/*/routes POST=CreateRoute GET=GetRoutes
v2/apis/*/routes/* GET=GetRoute PATCH=UpdateRoute DELETE=DeleteRoute
v2/apis/*/integrations POST=CreateIntegration GET=GetIntegrations
v2/apis/*/integrations/* GET=GetIntegration PATCH=UpdateIntegration DELETE=DeleteIntegration`

	route53Routes = `
change/* GET=GetChange
hostedzone POST=CreateHostedZone GET=ListHostedZones
hostedzone/* GET=GetHostedZone DELETE=DeleteHostedZone
hostedzone/*/rrset POST=ChangeResourceRecordSets GET=ListResourceRecordSets
hostedzonesbyname GET=ListHostedZonesByName`
)

func route(routes string, r *http.Request) (operation string, labels []string) {
	path := strings.Split(strings.Trim(r.URL.EscapedPath(), "/"), "/")
	if strings.HasPrefix(path[0], "20") {
		path = path[1:]
	}
	for line := range strings.Lines(routes) {
		pattern, methods, _ := strings.Cut(line, " ")
		pattern, key, _ := strings.Cut(pattern, "?")
		if strings.Count(pattern, "/")+1 != len(path) || key != "" && !r.URL.Query().Has(key) {
			continue
		}
		if labels, ok := match(pattern, path); ok {
			if _, rest, ok := strings.Cut(methods, r.Method+"="); ok {
				return strings.Fields(rest)[0], labels
			}
		}
	}
	return r.Method + " " + r.URL.Path, nil
}

func match(pattern string, path []string) (labels []string, ok bool) {
	for _, part := range path {
		var want string
		want, pattern, _ = strings.Cut(pattern, "/")
		if want == "*" {
			label, _ := url.PathUnescape(part)
			labels = append(labels, label)
		} else if want != part {
			return nil, false
		}
	}
	return labels, true
}

// BucketSettings maps the query key of each bucket sub-configuration to the noun in its operations' names.
func BucketSettings() map[string]string {
	return map[string]string{
		"abac": "BucketAbac", "accelerate": "BucketAccelerateConfiguration", "acl": "BucketAcl",
		"analytics": "BucketAnalyticsConfiguration", "cors": "BucketCors", "encryption": "BucketEncryption",
		"intelligent-tiering": "BucketIntelligentTieringConfiguration", "inventory": "BucketInventoryConfiguration",
		"lifecycle": "BucketLifecycleConfiguration", "logging": "BucketLogging", "metrics": "BucketMetricsConfiguration",
		"notification": "BucketNotificationConfiguration", "object-lock": "ObjectLockConfiguration",
		"ownershipControls": "BucketOwnershipControls", "policy": "BucketPolicy", "publicAccessBlock": "PublicAccessBlock",
		"replication": "BucketReplication", "requestPayment": "BucketRequestPayment", "tagging": "BucketTagging",
		"versioning": "BucketVersioning", "website": "BucketWebsite", "default-storage-class": "BucketDefaultStorageClass",
	}
}

// routeS3 names a path-style request.
func routeS3(r *http.Request) (operation string, labels []string) {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	q := r.URL.Query()
	verb := r.Method[:1] + strings.ToLower(r.Method[1:])
	switch {
	case bucket == "":
		operation = "ListBuckets"
	case key == "":
		operation = bucketOperation(verb, q)
	default:
		operation = objectOperation(verb, q, r.Header.Get("X-Amz-Copy-Source") != "")
	}
	if operation == "" {
		operation = r.Method + " ?" + r.URL.RawQuery
	}
	return operation, []string{bucket, key}
}

func bucketOperation(verb string, q url.Values) string {
	for key, noun := range BucketSettings() {
		switch {
		case !q.Has(key):
		case verb == "Delete" && key == "lifecycle":
			return "DeleteBucketLifecycle"
		case verb == "Get" && !q.Has("id") && (key == "analytics" || key == "intelligent-tiering" || key == "inventory" || key == "metrics"):
			return "List" + noun + "s"
		default:
			return verb + noun
		}
	}
	switch {
	case q.Has("location"):
		return "GetBucketLocation"
	case q.Has("versions"):
		return "ListObjectVersions"
	case q.Has("uploads"):
		return "ListMultipartUploads"
	case q.Has("delete"):
		return "DeleteObjects"
	case q.Has("list-type"):
		return "ListObjectsV2"
	case hasSubresource(q):
		return ""
	case verb == "Get":
		return "ListObjects"
	case verb == "Put":
		return "CreateBucket"
	}
	return verb + "Bucket"
}

func objectOperation(verb string, q url.Values, copies bool) string {
	switch {
	case q.Has("uploads"):
		return "CreateMultipartUpload"
	case q.Has("uploadId") && copies:
		return "UploadPartCopy"
	case q.Has("uploadId"):
		return map[string]string{"Put": "UploadPart", "Post": "CompleteMultipartUpload", "Delete": "AbortMultipartUpload", "Get": "ListParts"}[verb]
	case hasSubresource(q):
		return ""
	case copies:
		return "CopyObject"
	}
	return verb + "Object"
}

// hasSubresource finds a key such as ?retention, which must not be mistaken for the plain operation.
func hasSubresource(q url.Values) bool {
	for key, values := range q {
		if values[0] == "" && key != "prefix" && key != "delimiter" && key != "marker" {
			return true
		}
	}
	return false
}
