// An agent on the MCP TypeScript SDK. Set MODEL and OPENAI_API_KEY (and OPENAI_BASE_URL for another provider).
//
// One task, over stdio:  node agent.ts hazmat_classification
// A whole run:           sop-mcp run hazmat_classification --agent-cmd "node agent.ts"

import { randomUUID } from "node:crypto";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import OpenAI from "openai";

const { MODEL: model, SOP_MCP_URL: url } = process.env;
const prompt = process.env.SOP_MCP_PROMPT ?? "Call start_task, follow its procedure, then call submit_decision.";
const run = `typescript-${randomUUID().slice(0, 8)}`; // a fresh run, so that no old score shows
const args = ["serve", "--run", run, "--max-tasks", "1", ...process.argv.slice(2)];
const settings = Object.entries(process.env).filter(([name]) => name.startsWith("SOP_MCP_"));
const env = Object.fromEntries(settings) as Record<string, string>;
const OUTAGE = 75; // tells `sop-mcp run` that the attempt was lost through no fault of the agent
const NOT_ITS_DOING = /credit|billing|quota|usage limit|api key|image/i; // these also come as status 400

if (!model) throw new Error("Set MODEL to the name of a model.");
const openai = new OpenAI();
const client = new Client({ name: "typescript-example", version: "1.0.0" });
await client.connect(
  url ? new StreamableHTTPClientTransport(new URL(url)) : new StdioClientTransport({ command: "sop-mcp", args, env }),
);

async function callTool({ name, arguments: json }: { name: string; arguments: string }): Promise<string> {
  try {
    const { content } = await client.callTool({ name, arguments: JSON.parse(json || "{}") });
    return content.map((block) => (block.type === "text" ? block.text : "")).join("");
  } catch (error) {
    return String(error); // an unknown tool or broken JSON, which the model can put right
  }
}

try {
  const tools = (await client.listTools()).tools.map(({ name, description, inputSchema }) => ({
    type: "function" as const,
    function: { name, description, parameters: inputSchema },
  }));
  const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: "user", content: prompt }];
  for (let turn = 0; turn < 50; turn++) {
    const { message, finish_reason } = (await openai.chat.completions.create({ model, messages, tools })).choices[0];
    if (finish_reason === "length") throw new Error("The reply was cut off, so its calls were not made.");
    messages.push(message);
    if (!message.tool_calls?.length) {
      console.log(message.content);
      break;
    }
    for (const call of message.tool_calls.filter((each) => each.type === "function")) {
      messages.push({ role: "tool", tool_call_id: call.id, content: await callTool(call.function) });
    }
  }
  if (!url) console.log(`Grade it with: sop-mcp grade ${run}`);
} catch (error) {
  // A bad request is the agent's own doing, such as an overflowing context.
  const rejected = error instanceof OpenAI.BadRequestError && !NOT_ITS_DOING.test(error.message);
  if (rejected || !(error instanceof OpenAI.APIError)) throw error;
  console.error(error.message);
  process.exitCode = OUTAGE;
} finally {
  await client.close();
}
