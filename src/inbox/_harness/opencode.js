// managed-by: inbox setup (delete this line to keep your own edits)
// OpenCode has plugins instead of hooks. This one passes its events to `inbox hook`.
import { spawn } from "node:child_process"

const COMMAND = ["inbox", "hook"]
// `opencode run` exits when its turn ends, so mail handed over then would be marked read and never seen.
const IS_HEADLESS = process.argv.slice(2).includes("run")

export const InboxPlugin = async ({ client, directory }) => {
  const sessions = new Map()

  const session = (id) => {
    if (!sessions.has(id)) sessions.set(id, { briefing: null, heldBack: false, interrupted: false })
    return sessions.get(id)
  }

  // Never rejects: a missing or failing inbox must not fail the agent.
  const run = (id, event, fields = {}, flags = []) =>
    new Promise((resolve) => {
      const child = spawn(COMMAND[0], [...COMMAND.slice(1), ...flags], { cwd: directory })
      const result = { code: null, stdout: "", stderr: "" }
      for (const name of ["stdout", "stderr"]) {
        child[name].setEncoding("utf8").on("data", (text) => (result[name] += text))
      }
      child.on("error", () => resolve(result))
      child.on("close", (code) => resolve({ ...result, code }))
      child.stdin.on("error", () => {})
      const subagent = session(id).isSubagent ? { agent_id: id } : {}
      child.stdin.end(JSON.stringify({ hook_event_name: event, session_id: id, cwd: directory, ...subagent, ...fields }))
    }).catch(() => ({}))

  const ask = async (id, event, fields) => {
    try {
      const answer = JSON.parse((await run(id, event, fields)).stdout)
      return answer.reason ?? answer.hookSpecificOutput.additionalContext
    } catch {
      return ""
    }
  }

  const prompt = (id, text) =>
    client.session.promptAsync({ path: { id }, body: { ...session(id).speaker, parts: [{ type: "text", text }] } })

  const onIdle = async (id) => {
    const state = session(id)
    if (state.isSubagent || state.interrupted) return
    if (IS_HEADLESS) return run(id, "SessionEnd")
    const reason = await ask(id, "Stop", { stop_hook_active: state.heldBack })
    state.heldBack = Boolean(reason)
    if (reason) return prompt(id, reason)
    const woken = await run(id, "Stop", {}, ["--wake"])
    if (woken.code === 2) return prompt(id, woken.stderr)
  }

  return {
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      if (!sessionID) return
      const briefing = await (session(sessionID).briefing ??= ask(sessionID, "SessionStart"))
      if (briefing) output.system.push(briefing)
    },
    "chat.message": async ({ sessionID, agent, model }, output) => {
      Object.assign(session(sessionID), { speaker: { agent, model }, interrupted: false })
      const part = output.parts.findLast((each) => each.type === "text")
      const mail = part && (await ask(sessionID, "UserPromptSubmit"))
      if (mail) part.text += `\n\n${mail}`
    },
    "tool.execute.after": async ({ sessionID }, output) => {
      // An MCP tool's result has content; a built-in tool's has output.
      const isText = typeof output?.output === "string"
      if (!isText && !Array.isArray(output?.content)) return
      const mail = await ask(sessionID, "PostToolUse")
      if (mail && isText) output.output += `\n\n${mail}`
      else if (mail) output.content.unshift({ type: "text", text: mail })
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created") session(properties.info.id).isSubagent = Boolean(properties.info.parentID)
      if (type === "session.deleted") sessions.delete(properties.info.id)
      if (type === "session.compacted") session(properties.sessionID).briefing = null
      if (type === "session.error" && properties.sessionID) session(properties.sessionID).interrupted = true
      if (type === "session.idle") onIdle(properties.sessionID).catch(() => {})
    },
  }
}
