// Gardener's plugin for opencode: it hands events to `gardener hook`, and the answers to the model.
// `gardener connect opencode` writes this file, and `gardener disconnect opencode` removes it.
import { execFile } from "node:child_process"

const COMMAND = null
const TIMEOUT_MS = 5000
const TOOLS = /^(read|edit|write|multiedit|apply_patch|bash|gardener_.*)$/

export const Gardener = async ({ client, directory }) => {
  const sessions = new Map() // by id: { parent, source, reply }; `source` is a start yet to be sent

  // The text to inject. Whatever goes wrong, it is empty.
  const hook = (id, hook_event_name, fields) =>
    new Promise((resolve) => {
      const { parent } = sessions.get(id)
      const speaker = parent ? { session_id: parent, agent_id: id } : { session_id: id }
      const child = execFile("/bin/sh", ["-c", COMMAND], { timeout: TIMEOUT_MS }, (_, printed) => {
        try {
          resolve(JSON.parse(printed).hookSpecificOutput.additionalContext)
        } catch {
          resolve("")
        }
      })
      child.stdin.on("error", () => {})
      child.stdin.end(JSON.stringify({ hook_event_name, cwd: directory, ...speaker, ...fields }))
    })

  // A session that already has messages was resumed or forked.
  const describe = async (id) => {
    const [session, messages] = await Promise.all([
      client.session.get({ path: { id } }),
      client.session.messages({ path: { id }, query: { limit: 1 } }),
    ]).catch(() => [{}, {}])
    const source = messages.data?.length === 0 ? "startup" : "resume"
    return { parent: session.data?.parentID, source }
  }

  // No event at a start can add text, so the first one that can makes up for it.
  const context = async (id, name, fields) => {
    if (!sessions.has(id)) sessions.set(id, await describe(id))
    const { source } = sessions.get(id)
    sessions.get(id).source = null
    const start = source ? await hook(id, "SessionStart", { source }) : ""
    return [start, await hook(id, name, fields)].filter(Boolean).join("\n")
  }

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const prompt = typed.map((part) => part.text).join("\n")
      const text = await context(sessionID, "UserPromptSubmit", { prompt })
      if (!text) return
      const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}g` // parts are ordered by id
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },

    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      if (!TOOLS.test(tool) || !result) return
      const fields = { tool_name: tool, tool_input: args, tool_response: result.content }
      const text = await context(sessionID, "PostToolUse", fields)
      if (text && result.content) result.content.push({ type: "text", text }) // of an MCP tool
      else if (text) result.output += `\n\n${text}`
    },

    "experimental.text.complete": async ({ sessionID }, { text }) => {
      if (sessions.has(sessionID)) sessions.get(sessionID).reply = text
    },

    "experimental.session.compacting": async ({ sessionID }) => {
      if (!sessions.has(sessionID)) sessions.set(sessionID, await describe(sessionID))
      await hook(sessionID, "PreCompact", {})
    },

    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID
      if (type === "session.idle" && sessions.has(id)) {
        await hook(id, "Stop", { last_assistant_message: sessions.get(id).reply })
      }
    },
  }
}
