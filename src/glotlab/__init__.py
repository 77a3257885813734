"""What makes languages hard to learn, and which languages help each other.

The public interface is the `glotlab` command, `params.yaml` and the pipeline's outputs. The modules of this
package are internal.
"""
