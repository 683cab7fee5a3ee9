import { type ComponentChildren, createContext } from "preact";
import { useContext } from "preact/hooks";
import { hrefOf } from "../host/url";
import { destination, type Place, place } from "../state/place";

/** False in the HTML report, which has no other views to go to. */
export const HasViews = createContext(true);

interface Props {
  to: Partial<Place>;
  current?: boolean;
  quiet?: boolean;
  title?: string;
  children: ComponentChildren;
}

export function Link({ to, current, quiet, title, children }: Props) {
  if (!useContext(HasViews)) return <span>{children}</span>;
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    place.value = destination(to);
    scrollTo(0, 0);
  };
  return (
    <a
      class={quiet ? "quiet-link" : undefined}
      href={hrefOf(destination(to))}
      aria-current={current ? "page" : undefined}
      title={title}
      onClick={follow}
    >
      {children}
    </a>
  );
}

export function FeatureLink({ name }: { name: string }) {
  return (
    <Link quiet to={{ view: "feature", feature: name }}>
      {name}
    </Link>
  );
}
