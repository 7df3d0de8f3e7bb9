"""Land cover: water, trees and buildings on an image's own pixels."""
