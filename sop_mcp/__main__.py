"""`python -m sop_mcp` is the `sop-mcp` command."""

from sop_mcp.cli import main

if __name__ == "__main__":
    main(prog_name="sop-mcp")
