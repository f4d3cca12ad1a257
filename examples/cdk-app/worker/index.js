const { DynamoDBClient, PutItemCommand } = require('@aws-sdk/client-dynamodb');
const { S3Client, PutObjectCommand } = require('@aws-sdk/client-s3');

const dynamodb = new DynamoDBClient();
const s3 = new S3Client();

exports.handler = async (event) => {
  for (const { messageId, body } of event.Records) {
    await dynamodb.send(new PutItemCommand({
      TableName: process.env.TABLE,
      Item: { id: { S: messageId }, order: { S: body } },
    }));
    await s3.send(new PutObjectCommand({ Bucket: process.env.BUCKET, Key: `${messageId}.json`, Body: body }));
  }
};
