import type { Problem } from "../api/types";
import { plural } from "../lib/format";
import { Icon } from "../ui/Icon";
import { Prose } from "../ui/messages";

export function Problems({ problems, open }: { problems: Problem[]; open: boolean }) {
  if (problems.length === 0) return null;
  return (
    <details class="problems" open={open}>
      <summary>
        <Icon name="alarm" /> {plural(problems.length, "problem")} with the files
      </summary>
      <ul>
        {problems.map(({ path, message }) => (
          <li key={path + message}>
            {!message.includes(path) && <code>{path}: </code>}
            <Prose text={message} />
          </li>
        ))}
      </ul>
    </details>
  );
}
