import type { View } from "../state/place";
import { Link } from "../ui/Link";
import { QUESTIONS, VIEWS } from "./views";

export function Questions({ view }: { view: View }) {
  return (
    <nav class="questions" aria-label="Questions">
      {QUESTIONS.map(({ name, views }) => (
        <Link
          key={name}
          to={{ view: views[0] }}
          current={views.includes(view)}
          title={views.map((each) => VIEWS[each].name).join(" · ")}
        >
          {name}
        </Link>
      ))}
    </nav>
  );
}

/** The views of the open question, where it has several. */
export function Views({ view }: { view: View }) {
  const views = QUESTIONS.find((question) => question.views.includes(view))?.views ?? [];
  if (views.length < 2) return null;
  return (
    <nav class="views" aria-label="Views">
      {views.map((each) => (
        <Link key={each} to={{ view: each }} current={each === view}>
          {VIEWS[each].name}
        </Link>
      ))}
    </nav>
  );
}
