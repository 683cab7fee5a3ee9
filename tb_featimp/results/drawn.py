"""Lets a result draw itself in a notebook."""


class Drawn:
    def _repr_html_(self) -> str:
        from tb_featimp.results.notebook.pictures import html_of

        return html_of(self)
