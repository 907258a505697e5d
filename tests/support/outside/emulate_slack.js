// Serves on loopback, says so, and ends when its input closes.
import { createEmulator } from "emulate";

const [baseUrl, seed] = process.argv.slice(1);
const { hostname, port } = new URL(baseUrl);
await createEmulator({ service: "slack", hostname, port: +port, baseUrl, seed: JSON.parse(seed) });
console.log("ready");
process.stdin.on("end", () => process.exit()).resume();
