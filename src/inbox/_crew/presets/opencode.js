// `opencode run` prints the events of its own session only. This plugin prints what its subagents use.
import { writeSync } from "node:fs"

export const InboxUsage = async () => {
  const subagents = new Set()
  return {
    event: async ({ event: { type, properties } }) => {
      if (type.startsWith("session.") && properties.info?.parentID) subagents.add(properties.info.id)
      const part = properties?.part
      if (part?.type === "step-finish" && subagents.has(part.sessionID)) {
        writeSync(2, `inbox-subagent ${JSON.stringify(part)}\n`)
      }
    },
  }
}
