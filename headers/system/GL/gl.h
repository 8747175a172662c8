/* The two OpenGL types that the interop calls take. OpenGL fixes both at 32 bits. */
#pragma once
#define GL_VERSION
typedef unsigned int GLuint;
typedef unsigned int GLenum;
