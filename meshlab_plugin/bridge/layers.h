// Copies a MeshLab layer into a message, and a message's changes into a layer.
#pragma once

#include <meshlabplugins/edit_pickpoints/pickedPoints.h>

#include <cmath>

#include "worker.h"

// The plugin that defines these is not one to link against.
PickedPoints::PickedPoints() {}
std::vector<PickedPoint*>& PickedPoints::getPickedPointVector() { return pointVector; }

namespace layers {

using Allocator = vcg::tri::Allocator<CMeshO>;

inline QList<MeshModel*> of(MeshDocument& doc)
{
    QList<MeshModel*> open;
    for (MeshModel* layer = doc.nextMesh(); layer; layer = doc.nextMesh(layer))
        open.append(layer);
    return open;
}

// An array of `rows` by `columns`, whose items a function of both indices gives.
template <class T, class Item>
QByteArray array(int rows, int columns, Item item)
{
    if (qint64(rows) * columns * sizeof(T) > (1u << 30))
        throw Failure{"This layer is too large for MeshLab's menu. Simplify it, or use Python."};
    QByteArray bytes(rows * columns * int(sizeof(T)), Qt::Uninitialized);
    T* out = reinterpret_cast<T*>(bytes.data());
    for (int row = 0; row < rows; ++row)
        for (int column = 0; column < columns; ++column)
            *out++ = T(item(row, column));
    return bytes;
}

// Calls a function with the index and the items of each row of an array. Returns whether the array is there.
template <class T, class Use>
bool eachRow(const Message& message, const QString& name, int columns, Use use)
{
    const QByteArray bytes = message.arrays.value(name);
    const T* items = reinterpret_cast<const T*>(bytes.constData());
    for (int row = 0, rows = bytes.size() / int(sizeof(T)) / columns; row < rows; ++row)
        use(row, items + row * columns);
    return message.arrays.contains(name);
}

inline std::vector<PickedPoint*>& pickedPoints(CMeshO& mesh)
{
    const bool known = vcg::tri::HasPerMeshAttribute(mesh, "PickedPoints");
    auto handle = Allocator::GetPerMeshAttribute<PickedPoints*>(mesh, "PickedPoints");
    if (!known)
        handle() = new PickedPoints;
    return handle()->getPickedPointVector();
}

inline Message read(MeshModel& layer)
{
    CMeshO& mesh = layer.cm;
    Allocator::CompactEveryVector(mesh);
    const auto index = [&](const CVertexO* vertex) { return vertex - mesh.vert.data(); };
    Message message;
    message.fields = {{"visible", layer.isVisible()}, {"path", layer.fullName()}};
    auto& arrays = message.arrays;
    arrays["matrix"] = array<double>(4, 4, [&](int i, int j) { return mesh.Tr[i][j]; });
    arrays["vertices"] = array<double>(mesh.vn, 3, [&](int i, int j) { return mesh.vert[i].P()[j]; });
    arrays["faces"] = array<qint32>(mesh.fn, 3, [&](int i, int j) { return index(mesh.face[i].V(j)); });
    if (mesh.en > 0 && mesh.fn == 0)
        arrays["edges"] = array<qint32>(mesh.en, 2, [&](int i, int j) { return index(mesh.edge[i].V(j)); });
    if (layer.hasDataMask(MeshModel::MM_VERTCOLOR))
        arrays["colors"] = array<quint8>(mesh.vn, 4, [&](int i, int j) { return mesh.vert[i].C()[j]; });

    QByteArray selection = array<quint8>(mesh.vn, 1, [&](int i, int) { return mesh.vert[i].IsS(); });
    for (CFaceO& face : mesh.face)
        for (int corner = 0; corner < 3 && face.IsS(); ++corner)
            selection[int(index(face.V(corner)))] = 1;
    if (selection.contains(char(1)))
        arrays["selection"] = selection;

    if (vcg::tri::HasPerMeshAttribute(mesh, "PickedPoints") && !pickedPoints(mesh).empty()) {
        const auto& points = pickedPoints(mesh);
        arrays["landmarks"] = array<double>(int(points.size()), 3, [&](int i, int j) {
            return points[i]->present ? points[i]->point[j] : NAN;
        });
    }
    return message;
}

// Empties a layer, and gives it the faces and edges of a message.
inline void rebuild(MeshModel& layer, const Message& change)
{
    CMeshO& mesh = layer.cm;
    const int always = MeshModel::MM_VERTCOORD | MeshModel::MM_VERTNORMAL | MeshModel::MM_VERTFLAG |
                       MeshModel::MM_FACEVERT | MeshModel::MM_FACENORMAL | MeshModel::MM_FACEFLAG;
    layer.clearDataMask(~always);
    for (const auto& attribute : decltype(mesh.vert_attr)(mesh.vert_attr))
        Allocator::DeletePerVertexAttribute(mesh, attribute._name);
    mesh.Clear();
    mesh.textures.clear();
    mesh.svn = mesh.sfn = 0;
    Allocator::AddVertices(mesh, change.arrays["vertices"].size() / (3 * sizeof(double)));
    Allocator::AddFaces(mesh, change.arrays["faces"].size() / (3 * sizeof(qint32)));
    Allocator::AddEdges(mesh, change.arrays["edges"].size() / (2 * sizeof(qint32)));
    eachRow<qint32>(change, "faces", 3, [&](int i, const qint32* corners) {
        for (int j = 0; j < 3; ++j)
            mesh.face[i].V(j) = &mesh.vert[corners[j]];
    });
    eachRow<qint32>(change, "edges", 2, [&](int i, const qint32* ends) {
        for (int j = 0; j < 2; ++j)
            mesh.edge[i].V(j) = &mesh.vert[ends[j]];
    });
}

inline void setLandmark(std::vector<PickedPoint*>& points, size_t i, const double* xyz)
{
    if (i == points.size())
        points.push_back(new PickedPoint(QString::number(i), Point3m(0, 0, 0), false));
    if ((points[i]->present = !std::isnan(xyz[0])))
        points[i]->point = Point3m(xyz[0], xyz[1], xyz[2]);
}

// Applies the arrays of a message, whose sizes and indices the worker has checked.
// Returns what has changed, as the mask by which MeshLab refreshes its view.
inline int write(MeshModel& layer, const Message& change)
{
    CMeshO& mesh = layer.cm;
    int changed = MeshModel::MM_NONE, added = MeshModel::MM_NONE;
    if (change.arrays.contains("faces")) {
        rebuild(layer, change);
        changed |= MeshModel::MM_VERTNUMBER | MeshModel::MM_FACENUMBER | MeshModel::MM_FACEVERT;
    }
    if (eachRow<double>(change, "vertices", 3,
                        [&](int i, const double* p) { mesh.vert[i].P() = Point3m(p[0], p[1], p[2]); })) {
        vcg::tri::UpdateBounding<CMeshO>::Box(mesh);
        if (mesh.fn > 0)
            vcg::tri::UpdateNormal<CMeshO>::PerVertexNormalizedPerFaceNormalized(mesh);
        changed |= MeshModel::MM_VERTCOORD | MeshModel::MM_VERTNORMAL | MeshModel::MM_FACENORMAL;
    }
    if (eachRow<double>(change, "matrix", 4,
                        [&](int i, const double* row) { std::copy_n(row, 4, mesh.Tr[i]); }))
        changed |= MeshModel::MM_TRANSFMATRIX;
    if (eachRow<quint8>(change, "colors", 4, [&](int i, const quint8* c) {
            mesh.vert[i].C() = vcg::Color4b(c[0], c[1], c[2], c[3]);
        }))
        added |= MeshModel::MM_VERTCOLOR;
    if (eachRow<double>(change, "quality", 1, [&](int i, const double* q) { mesh.vert[i].Q() = *q; }))
        added |= MeshModel::MM_VERTQUALITY;
    for (const QString& name : change.arrays.keys().filter(QRegExp("^scalar "))) {
        auto values = Allocator::GetPerVertexAttribute<Scalarm>(mesh, name.section(' ', 1).toStdString());
        eachRow<double>(change, name, 1, [&](int i, const double* value) { values[i] = *value; });
    }
    if (eachRow<quint8>(change, "selection", 1, [&](int i, const quint8* on) {
            *on ? mesh.vert[i].SetS() : mesh.vert[i].ClearS();
        })) {
        mesh.sfn = int(vcg::tri::UpdateSelection<CMeshO>::FaceFromVertexStrict(mesh));
        mesh.svn = int(vcg::tri::UpdateSelection<CMeshO>::VertexCount(mesh));
        changed |= MeshModel::MM_VERTFLAGSELECT | MeshModel::MM_FACEFLAGSELECT;
    }
    if (change.arrays.contains("landmarks")) {
        auto& points = pickedPoints(mesh);
        eachRow<double>(change, "landmarks", 3, [&](int i, const double* p) { setLandmark(points, i, p); });
        points.resize(change.arrays["landmarks"].size() / (3 * sizeof(double)));
    }
    layer.updateDataMask(added);
    if (changed | added)
        layer.setMeshModified();
    return changed | added;
}

}  // namespace layers
