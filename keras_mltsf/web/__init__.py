"""The browser app: a static site for a build."""

from keras_mltsf.web.server import SiteServer
from keras_mltsf.web.site import site_files, write_site

__all__ = ["SiteServer", "site_files", "write_site"]
