// Runs one invocation as Lambda's Node.js runtime would: the event is on stdin, and the code is the working folder.
const http = require('http');
const https = require('https');
const path = require('path');

// The CDK's handlers drop a ResponseURL's scheme and port, since S3's are always https and 443.
const endpoint = new URL(process.env.AWS_ENDPOINT_URL);
https.request = (options, onReply) => {
  if (options.hostname !== endpoint.hostname) throw new Error(`a handler tried to reach ${options.hostname}`);
  return http.request({ ...options, port: endpoint.port }, onReply);
};

const name = process.env._HANDLER;
const handler = require(path.resolve(name.slice(0, name.lastIndexOf('.'))))[name.slice(name.lastIndexOf('.') + 1)];
const done = (error) => {
  if (error) console.error(error);
  process.exit(error ? 1 : 0);
};
// Lambda freezes a function once its promise settles or it calls done, whatever is still in flight.
handler(JSON.parse(require('fs').readFileSync(0)), { logStreamName: 'stream', done }, done)?.then(() => done(), done);
