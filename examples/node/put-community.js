// Creates a community, then makes two calls that fail and reads their typed errors.
//
//   npm install
//   WAYBILL_TOKEN=$(waybill token) node put-community.js 127.0.0.1:50051

import { randomUUID } from "node:crypto";
import path from "node:path";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { getProtoPath } from "google-proto-files";

const address = process.argv[2];
const token = process.env.WAYBILL_TOKEN;
if (!address || !token) {
  console.error("Usage: WAYBILL_TOKEN=<an operator's token> node put-community.js HOST:PORT");
  process.exit(2);
}

const definitions = loadSync(
  ["waybill/v1/community_post.proto", "google/rpc/status.proto", "google/rpc/error_details.proto"],
  {
    includeDirs: [path.join(import.meta.dirname, "../../protos"), getProtoPath("..")],
    longs: Number,
    enums: String,
    defaults: true,
  },
);
const { CommunityPostService } = grpc.loadPackageDefinition(definitions).waybill.v1;
const client = new CommunityPostService(address, grpc.credentials.createInsecure());

function putCommunity(community) {
  const metadata = new grpc.Metadata();
  metadata.set("authorization", `Bearer ${token}`);
  const request = { operationId: randomUUID(), community };
  const options = { deadline: Date.now() + 30_000 };
  return promisify(client.PutCommunity).call(client, request, metadata, options);
}

// The trailer holds a google.rpc.Status. An error of gRPC's own has none, and so no reason.
function detail(error, type) {
  const [trailer] = error.metadata.get("grpc-status-details-bin");
  const details = trailer ? definitions["google.rpc.Status"].deserialize(trailer).details : [];
  const found = details.find((any) => any.type_url.endsWith(`/${type}`));
  return found && definitions[type].deserialize(found.value);
}

function report(error) {
  const info = detail(error, "google.rpc.ErrorInfo");
  switch (info?.reason) {
    case "VERSION_CONFLICT":
      console.log(`${info.reason}: it is at version ${info.metadata.current_version}`);
      break;
    case "INVALID_ARGUMENT":
      for (const { field, description } of detail(error, "google.rpc.BadRequest").fieldViolations) {
        console.log(`${info.reason}: ${field} ${description}`);
      }
      break;
    default:
      console.error(`${info?.reason ?? grpc.status[error.code]}: ${error.details}`);
      process.exit(1);
  }
}

const wanted = { communityId: `node-${Date.now()}`, channel: "inbox", destination: "general" };
await putCommunity(wanted).then(({ community }) => {
  console.log(`Created ${community.communityId} at version ${community.version}`);
}, report);
await putCommunity({ ...wanted, destination: "elsewhere" }).catch(report);
await putCommunity({ ...wanted, communityId: "" }).catch(report);
client.close();
